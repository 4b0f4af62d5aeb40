/** Plotly charts. The library is fetched when the first one is shown. */

import { el } from "../dom.js";
import { note } from "./states.js";

const CONFIG = { displayModeBar: false, responsive: true };

let library;

function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    const script = el("script", { src: "/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      library = null;
      script.remove();
      reject(new Error("The chart library could not be loaded."));
    };
    document.head.append(script);
  });
  return library;
}

/** Plotly reads tags and entities in labels and hover text. */
export const escaped = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function palette(host) {
  const probe = host.appendChild(el("span"));
  const colours = ["text", "muted", "line", "surface", "good", "accent"].map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(colours);
}

export const faded = (colour, opacity) => colour.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);

function themed({ xaxis, yaxis, ...layout }, colours, family) {
  const axis = { gridcolor: colours.line, zeroline: false, automargin: true, fixedrange: true };
  return {
    font: { family, size: 12, color: colours.muted },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { t: 12, r: 16, b: 32, l: 48, pad: 6 },
    colorway: [colours.good, colours.accent],
    hoverlabel: { bgcolor: colours.surface, bordercolor: colours.muted, font: { color: colours.text } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...axis, showgrid: false, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  };
}

class Chart extends HTMLElement {
  #plot = el("div");

  connectedCallback() {
    addEventListener("themechange", this.draw);
    this.draw();
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.draw);
    window.Plotly?.purge(this.#plot);
  }

  /** Called by `patch`, which leaves Plotly's own nodes alone. */
  adopt(shown) {
    shown.describe = this.describe;
    shown.draw();
  }

  draw = async () => {
    const plotly = await loadPlotly().catch((error) => this.replaceChildren(note(error.message)));
    if (!plotly || !this.isConnected) return;
    if (!this.#plot.isConnected) this.replaceChildren(this.#plot);
    const colours = palette(this);
    const { traces, ...layout } = this.describe(colours);
    plotly.react(this.#plot, traces, themed(layout, colours, getComputedStyle(this).fontFamily), CONFIG);
  };
}

customElements.define("plotly-chart", Chart);

/** `describe` takes the theme's colours, and gives Plotly's layout with its `traces`. */
export const chart = (label, describe, height = 280) =>
  Object.assign(el("plotly-chart", { role: "img", "aria-label": label, style: `height: ${height}px` }), {
    describe,
  });

export const CHANCE_AXIS = { range: [-0.02, 1.02], tickformat: ".0%", dtick: 0.25 };

export const guide = (colours, ends) => ({
  type: "line",
  layer: "below",
  line: { color: colours.muted, width: 1, dash: "dot" },
  ...ends,
});

export const evenLine = (colours) => guide(colours, { xref: "paper", x0: 0, x1: 1, y0: 0.5, y1: 0.5 });
