export const DAY_MS = 86_400_000;

const MISSING = "–";

const orMissing = (format) => (value, ...options) =>
  value === null || value === undefined ? MISSING : format(value, ...options);

export const plain = orMissing(String);

export const count = orMissing((value, digits = 0) =>
  value.toLocaleString("en-US", { maximumFractionDigits: digits }),
);

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const decimal = orMissing((value) => value.toFixed(3));

export const percent = orMissing((fraction, digits = 1) => `${(fraction * 100).toFixed(digits)}%`);

export const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;

export const record = ({ wins, losses, draws }) =>
  [wins, losses, ...(draws ? [draws] : [])].map((value) => count(value)).join("–");

export const signed = (change, digits) =>
  `${change < 0 ? "−" : "+"}${Math.abs(change * 100).toFixed(digits)}`;

export const points = (change, digits = 0) => `${signed(change, digits)} pts`;

export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)}`;

export const duration = orMissing((seconds) => {
  if (seconds < 1) return `${count(seconds * 1000)} ms`;
  if (seconds < 120) return `${count(seconds, 1)} s`;
  return seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
});

export const size = (bytes) => (bytes < 1e9 ? `${count(bytes / 1e6, 1)} MB` : `${count(bytes / 1e9, 1)} GB`);
