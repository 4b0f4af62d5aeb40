import { DAY_MS } from "./format.js";
import { pick, withQuery } from "./route.js";

const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const apiUrl = (path, parameters = {}) => withQuery(`/v1/${path}`, parameters);

export async function request(url, { method, body, signal } = {}) {
  const signals = [signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean);
  const response = await fetch(url, { method, body, signal: AbortSignal.any(signals) }).catch(() => {
    throw new ApiError("The server is not answering.");
  });
  if (!response.ok) throw new ApiError(await complaint(response), response.status);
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
