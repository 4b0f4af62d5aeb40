import { DAY_MS } from "./format.js";
import { pick, withQuery } from "./route.js";

const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  constructor(message, status, needsToken = false) {
    super(message);
    this.status = status;
    this.needsToken = needsToken;
  }

  /** Whether the same request may yet succeed. */
  get passing() {
    return this.status === 429 || !(this.status < 500);
  }
}

let kept;

/** The token that this tab signed in with. With an argument, it is changed; an empty one forgets it. */
export function tabToken(fresh) {
  try {
    if (fresh !== undefined) sessionStorage.token = fresh;
    return sessionStorage.token;
  } catch {
    return (kept = fresh ?? kept); // The browser may forbid storage.
  }
}

export const apiUrl = (path, parameters = {}) => withQuery(`/v1/${path}`, parameters);

export async function request(url, { method, body, signal, token = tabToken() } = {}) {
  const signals = [signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(url, { method, body, headers, signal: AbortSignal.any(signals) }).catch(() => {
    throw new ApiError("The server is not answering.");
  });
  const needsToken = /^Bearer/.test(response.headers.get("WWW-Authenticate"));
  if (!response.ok) throw new ApiError(await complaint(response), response.status, needsToken);
  return response.status === 204 ? null : response.json();
}

async function complaint(response) {
  const { detail } = await response.json().catch(() => ({}));
  if (Array.isArray(detail)) return detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join("; ");
  return detail ?? `The server answered with status ${response.status}.`;
}

/** The API's parameters for some of the URL's. A period is a number of days in UTC, ending today. */
export function parametersOf(query, names) {
  const { period, ...others } = pick(query, names);
  if (!period) return others;
  if (!/^[1-9]\d{0,3}$/.test(period)) throw new ApiError("period must be from 1 to 9999 days", 422);
  return { ...others, since: new Date(Date.now() - (period - 1) * DAY_MS).toISOString().slice(0, 10) };
}
