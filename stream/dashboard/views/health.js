import { chart } from "../components/chart.js";
import { badge, name } from "../components/labels.js";
import { panel, sideBySide, stats } from "../components/panels.js";
import { runColumns } from "../components/runs.js";
import { note } from "../components/states.js";
import { column, csvLink, offsetIn, pager, table } from "../components/table.js";
import { el } from "../dom.js";
import { count, duration, moment, percent, plain, size } from "../format.js";

const REFRESH_MS = 2000;
const ROWS = 10;
const RECENT_BEATS = 5;

const GRAPHS = [
  ["Rate", "Stored each second", { states_per_second: "States", games_per_second: "Games" }],
  ["Latency", "Seconds from sent to stored", { latency_p50: "Median", latency_p99: "99th percentile" }],
  ["Lag", "Ledger messages not yet stored; always 0 without Kafka", { lag: "Messages" }],
  ["Reject rate", "Records refused each second", { rejects_per_second: "Rejects" }],
];

const LISTS = [
  {
    path: "awaited-decks",
    title: "Awaited decks",
    about: "Results name these decks, and no deck event has defined them.",
    none: "No game is waiting for a deck.",
    columns: [
      column("Deck", (deck) => name(deck.name)),
      column("Run", (deck) => name(deck.run)),
      column("Games waiting", (deck) => count(deck.games), "number"),
    ],
  },
  {
    path: "runs",
    title: "Runs",
    about: "An excluded run is left out of all figures and training.",
    none: "No run has sent events.",
    columns: runColumns,
    keyOf: (run) => run.run,
  },
  {
    path: "rejects",
    title: "Latest rejects",
    none: "Nothing has been rejected.",
    columns: [
      column("Time (UTC)", (reject) => moment(reject.rejected_at), "muted"),
      column("Reason", (reject) => badge(reject.reason, "alarm")),
      column("Field", (reject) => name(plain(reject.field))),
      column("Detail", (reject) => reject.detail, "wrapped"),
      column("Origin", (reject) => name(reject.origin), "muted"),
      column("Excerpt", (reject) => el("code", { class: "excerpt" }, reject.excerpt), "wrapped"),
    ],
  },
];

function graph([title, about, series], history) {
  const keys = Object.keys(series);
  const flat = !history.some((beat) => keys.some((key) => beat[key]));
  const describe = () => ({
    traces: keys.map((key) => ({
      name: series[key],
      x: history.map((beat) => moment(beat.at)),
      y: history.map((beat) => beat[key]),
      mode: "lines+markers",
      marker: { size: 3 },
    })),
    hovermode: "x unified",
    xaxis: { type: "date", tickformat: "%H:%M:%S", nticks: 5 },
    yaxis: { hoverformat: ",.3~f", ...(flat ? { range: [-0.05, 1], dtick: 1 } : { rangemode: "tozero" }) },
  });
  return panel(title, { about }, history.length ? chart(title, describe, 190) : note("Not measured yet."));
}

function headline({ ready, source, history }, summary) {
  const recent = history.slice(-RECENT_BEATS);
  const mean = (key) => recent.reduce((total, beat) => total + beat[key] / recent.length, 0);
  const timed = recent.findLast((beat) => beat.latency_p50 !== null);
  const status = ready ? badge("Ready", "playing") : badge("Not ready", "alarm");
  return stats(
    ["Status", status, `Events come by ${source === "kafka" ? "Kafka" : "HTTP"}`],
    ["States a second", count(mean("states_per_second"), 1), `${count(summary.states)} in all`],
    ["Median latency", duration(timed?.latency_p50), timed && `p99 ${duration(timed.latency_p99)}`],
    ["Lag", count(history.at(-1)?.lag), "messages"],
    ["Rejected", count(summary.rejected), "records"],
    ["Waiting games", count(summary.waiting_games), `of ${count(summary.games)}`],
  );
}

async function list({ path, title, about, none, columns, keyOf }, get, query) {
  const page = await get(path, { offset: offsetIn(query, path), limit: ROWS });
  return panel(
    title,
    { about, tools: page.total > 0 && csvLink(path) },
    page.total ? table(title, columns, page.items, keyOf) : note(none),
    pager(page, ROWS, path),
  );
}

export const health = {
  title: "Health",
  about: "The last few minutes of the service's work",
  filters: [],
  async load({ get, query }) {
    const [service, summary, awaited, ...lists] = await Promise.all([
      get("health"),
      get("summary"),
      ...LISTS.map((one) => list(one, get, query)),
    ]);
    const graphs = sideBySide(GRAPHS.map((one) => graph(one, service.history)));
    const about = [
      `Model ${service.model}`,
      `${size(service.file_bytes)} on disk`,
      `curves kept for ${duration(service.window_seconds)}`,
      `${count(service.sampled_states)} states sampled, at ${percent(service.sample_share)}`,
      "times in UTC",
    ].join(" · ");
    const parts = summary.waiting_games ? [awaited, graphs, lists] : [graphs, lists, awaited];
    return { about, body: [headline(service, summary), parts], refreshMs: REFRESH_MS };
  },
};
