// The one place that calls uPlot.

import { fill, h } from "../core/dom.js";
import { number } from "../core/text.js";
import uPlot from "../vendor/uplot-1.6.32/uPlot.esm.js";

const FONT = "12px Inter, system-ui, sans-serif"; // uPlot scales only a whole size to the screen
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);
const LARGE = new Intl.NumberFormat("en", { notation: "scientific", maximumSignificantDigits: 4 });
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const shorten = (text) => (text.length > 14 ? `${text.slice(0, 13)}…` : text);

/** A chart that fills its element's box, and is freed when that leaves the page. */
class Plot extends HTMLElement {
  #watcher = new ResizeObserver(
    ([
      {
        contentRect: { width, height },
      },
    ]) => {
      if (!width) return;
      if (this.chart) this.chart.setSize({ width, height });
      else this.chart = new uPlot({ ...this.options, width, height }, this.data, this);
    },
  );

  connectedCallback() {
    this.#watcher.observe(this);
  }

  /** Other values for one series. */
  revise(series, values) {
    this.data = this.data.with(series + 1, values);
    this.chart?.setData(this.data);
  }

  disconnectedCallback() {
    this.#watcher.disconnect();
    this.chart?.destroy();
    this.chart = undefined;
  }
}
customElements.define("span-plot", Plot);

matchMedia("(prefers-color-scheme: dark)").onchange = () =>
  document.querySelectorAll("span-plot").forEach((each) => each.chart?.redraw());

/**
 * Series against an axis (see core/axis.js). A series is { values, colour, mark?, width?, alpha?, size? }, whose colour
 * names a variable of the style sheet and whose mark is "line", "bars", "dots" or "both". The vertical `range` is that
 * of the "data", or takes in "zero", or is "even" about zero. Plots with the same `sync` zoom together, and a `bare`
 * one leaves the axis's labels to the plot below.
 * `onHover(at, series)` gets the place and the series nearest to the pointer.
 */
export function plot(label, axis, series, { size = "tall", range = "data", sync, bare, onHover, onPick, focus } = {}) {
  let nearest = null;
  const ink = { font: FONT, stroke: () => theme("muted"), ticks: { show: false } };
  const grid = { stroke: () => theme("grid"), width: 1 };
  const margin = axis.whole && axis.x.length <= 300 ? 0.5 : 0;
  const options = {
    legend: { show: false },
    padding: [10, 18, 0, 0],
    focus: { alpha: 0.25 },
    cursor: {
      y: false,
      points: { show: false },
      sync: sync && { key: sync, scales: ["x", null] },
      focus: { prox: focus ? 24 : -1 },
      drag: { x: !onPick, y: false, dist: 8 },
    },
    scales: {
      x: {
        time: false,
        range: (_, low, high) => (axis.x.length === 1 ? [low - 1, low + 1] : [low - margin, high + margin]),
      },
      y: { range: (_, low, high) => verticalRange(low ?? 0, high ?? 0, range) },
    },
    axes: [
      {
        ...ink,
        size: bare ? 8 : 28,
        grid: { ...grid, show: !axis.whole },
        space: axis.channels ? 96 : onPick ? 24 : 64,
        ...(axis.whole && { incrs: WHOLE_STEPS }),
        values: (_, ticks) => ticks.map((tick) => (bare ? "" : shorten(axis.tick(tick)))),
      },
      {
        ...ink,
        size: 62,
        grid,
        space: size === "tall" ? 36 : 24,
        ...(range === "even" && {
          splits: (_, __, ___, high) => [-0.7, 0, 0.7].map((share) => Number((share * high).toPrecision(1))),
        }),
        values: (_, ticks) => ticks.map((tick) => (Math.abs(tick) < 1e6 ? number(tick, 6) : LARGE.format(tick))),
      },
    ],
    series: [{}, ...series.map((each) => styled(each, axis.x.length))],
    hooks: {
      setSeries: [(chart, place) => onHover?.(chart.cursor.idx, (nearest = place === null ? null : place - 1))],
      setCursor: [(chart) => onHover?.(chart.cursor.idx, nearest)],
      ready: [(chart) => onPick && (chart.over.onclick = () => onPick(chart.cursor.idx))],
    },
  };
  const data = [axis.x, ...series.map((each) => axis.arrange(each.values))];
  return h(`span-plot.${size}`, { role: "img", "aria-label": label, options, data });
}

function verticalRange(low, high, range) {
  if (range === "zero") [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  if (range === "even") [low, high] = [Math.min(low, -high), Math.max(high, -low)];
  if (low === high) return low === 0 ? [-1, 1] : [low - Math.abs(low) / 2, low + Math.abs(low) / 2];
  const room = (high - low) * 0.06;
  return [low >= 0 ? Math.max(low - room, 0) : low - room, high + room];
}

function styled({ colour, mark = "line", width = 1.5, alpha = 1, size }, length) {
  const paint = () =>
    theme(colour) +
    Math.round(alpha * 255)
      .toString(16)
      .padStart(2, "0");
  const dots = mark === "dots" || mark === "both" || (mark === "line" && length <= 12);
  return {
    stroke: paint,
    width: mark === "bars" ? 0 : width,
    points: { show: dots, size: size ?? (length > 120 ? 4 : 6), width: 0, fill: paint },
    ...(mark === "bars" && { fill: paint, paths: uPlot.paths.bars({ size: [0.78, 48] }) }),
    ...(mark === "dots" && { paths: () => null }),
  };
}

export const swatch = (colour) => h("i.swatch", { style: { background: `var(--${colour})` } });

/** A legend for series with a `name`, and the `onHover` that writes the values under the pointer into it. */
export function liveLegend(axis, series) {
  const where = h("span.where");
  const rows = series.map((each) => ({ ...each, values: axis.arrange(each.values), cell: h("span.value") }));
  return {
    element: h(
      ".legend",
      rows.map((row) => h("span", swatch(row.colour), row.name, row.cell)),
      where,
    ),
    onHover(at) {
      fill(where, at !== null && axis.nameAt(at));
      for (const row of rows) fill(row.cell, at !== null && number(row.values[at]));
    },
  };
}
