// One vector's answer: the verdict, the curves, the weights, the alternatives and the distance at each size.

import { button, card, fill, h, table, uniqueId } from "../core/dom.js";
import { count, duration, number, pointName } from "../core/text.js";
import { liveLegend, plot } from "./plot.js";

const MOST_GROUPS = 12;

const pointsOf = (fit) => fit.indices.map((index, at) => ({ index, label: fit.labels?.[at], weight: fit.weights[at] }));

/** `asked` is { axis, vector, notes, mixed, options, kind, exclude(point) }, with the vector in the fit's dimensions. */
export function answerView(reply, asked, codeButton) {
  const [best] = reply.results;
  const top = verdict(best, reply, asked, codeButton);
  if (best.distance === null) return top;
  const [curves, weights, others, sizes] = [h(""), h(""), h(""), h("")];

  function show(fit) {
    const name = nameOf(fit, best);
    const back = fit !== best && button(".link", "Back to the answer", () => show(best));
    fill(curves, card(name ? `Vector and fit: ${name}` : "Vector and fit", back, curvePlots(fit, asked)));
    fill(weights, weightCard(fit, asked));
    fill(others, best.alternatives && alternativeCard(best, fit, show));
    fill(sizes, best.by_size?.length > 1 && sizeCard(best.by_size, fit, show));
  }

  show(best);
  return [top, curves, h(".pair", weights, sizes), others];
}

function nameOf(fit, best) {
  if (best.alternatives?.includes(fit)) return `alternative ${best.alternatives.indexOf(fit) + 2}`;
  return best.by_size?.includes(fit) && `k = ${best.by_size.indexOf(fit) + 1}`;
}

function inWords({ status, distance, lower_bound, rmse }, { options, kind }) {
  const size = options.min_gain ? "this many points" : `at most ${count(options.k, "point")}`;
  const limits = ["exclude", "only", "only_groups", "exclude_groups", "include", "one_per_group"];
  const choice = limits.some((name) => options[name]) ? "allowed choice" : "choice";
  const bound = lower_bound > 0 ? ` No fit can be nearer than ${number(lower_bound)}.` : "";
  if (status === "optimal") return ["Proven best", `No other ${choice} of ${size} comes nearer.`];
  if (status === "no_data") return ["Nothing to fit", "Every value of this vector is missing."];
  if (status === "infeasible") return ["No fit exists", "No allowed set of points can give this vector."];
  if (status === "rejected") return ["Rejected", `Its RMSE is ${number(rmse)}, above ${number(options.max_rmse)}.`];
  if (status === "within_epsilon") {
    const gap = lower_bound > 0 ? distance / lower_bound - 1 : options.epsilon;
    return [`Proven within ${number(Math.ceil(1000 * gap) / 10)}% of the best`, bound.trim()];
  }
  const why =
    kind === "gram"
      ? "Time ran out before a proof: raise the time limit, or lower k."
      : `A ${kind} index searches without proof.`;
  return ["Best found, not proven", why + bound];
}

function verdict(fit, reply, asked, codeButton) {
  const [headline, detail] = inWords(fit, asked);
  const notes = asked.notes.map((note) => h("p.note", note));
  const figure = (name, value) => h("", h("dt", name), h("dd", value));
  return h(
    `section.card.verdict.${fit.status}`,
    { "aria-label": "Verdict" },
    h(".words", { role: "status" }, h("h2", headline), h("p.muted", detail), notes),
    h("dl.figures", figure("Distance", number(fit.distance)), figure("Time", duration(reply.took_ms))),
    codeButton,
  );
}

function curvePlots(fit, { axis, vector }) {
  const residual = vector.map((value, at) =>
    value === null || fit.fitted[at] === null ? null : value - fit.fitted[at],
  );
  const bars = axis.channels ? "bars" : "line";
  const series = [
    { name: "Vector", values: vector, colour: "vector", mark: bars, width: 2.5 },
    { name: "Fit", values: fit.fitted, colour: "accent", mark: axis.channels ? "dots" : "line" },
    { name: "Residual", values: residual, colour: "residual", mark: bars, width: 1.25 },
  ];
  const { element, onHover } = liveLegend(axis, series);
  const sync = (axis.sync ??= uniqueId());
  return [
    element,
    plot("The vector and its fit", axis, series.slice(0, 2), {
      sync,
      onHover,
      bare: true,
      range: axis.channels ? "zero" : "data",
    }),
    plot("The residual", axis, series.slice(2), { sync, size: "short", range: "even" }),
  ];
}

const plusOrMinus = (error) => (error === undefined ? "" : ` ± ${number(error, 2)}`);
const chance = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

function rivalChips({ rival_indices = [], rival_labels, rival_probability }) {
  const chip = (index, at) => {
    const name = pointName({ index, label: rival_labels?.[at] });
    return h("span.chip", h("span.label", { title: name }, name), h("b", chance(rival_probability[at])));
  };
  return rival_indices.length > 0 && h(".chips.totals", h("span.hint", "Rivals"), rival_indices.map(chip));
}

function weightCard(fit, { mixed, exclude }) {
  const rows = pointsOf(fit).map((point, at) => ({
    name: pointName(point),
    weight: point.weight,
    error: fit.weight_error?.[at],
    note: [
      fit.probability && `${chance(fit.probability[at])} likely`,
      mixed?.has(point.index) && `mixed at ${number(mixed.get(point.index))}`,
    ]
      .filter(Boolean)
      .join(", "),
    remove: button(".icon", "×", () => exclude(point), {
      title: "Exclude this point",
      "aria-label": `Exclude ${pointName(point)}`,
    }),
  }));
  if (fit.origin_weight !== undefined) rows.push({ name: "The origin", weight: fit.origin_weight, colour: "vector" });
  const groups = Object.entries(fit.group_weights ?? {}).filter(([, weight]) => weight);
  groups.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const total = ([name, weight]) =>
    h("span.chip", h("span.label", name), h("b", number(weight, 3) + plusOrMinus(fit.group_weight_error?.[name])));
  return card(
    "Weights",
    fit.intercept !== undefined && h("span.hint", `Intercept ${number(fit.intercept)}`),
    rows.length ? weightBars(rows) : h("p.muted", "The fit uses no point."),
    groups.length > 0 && h(".chips.totals", h("span.hint", "By group"), groups.slice(0, MOST_GROUPS).map(total)),
    rivalChips(fit),
  );
}

function weightBars(rows) {
  const low = Math.min(0, ...rows.map((row) => row.weight));
  const range = Math.max(0, ...rows.map((row) => row.weight)) - low || 1;
  const percent = (length) => `${(100 * length) / range}%`;
  const line = ({ name, weight, error, note, remove, colour = weight < 0 ? "residual" : "accent" }) => {
    const style = {
      marginLeft: percent(Math.min(weight, 0) - low),
      width: percent(Math.abs(weight)),
      background: `var(--${colour})`,
    };
    const label = h(".title", h("span.label", { title: name }, name), note && h("span.hint", note));
    return h("li", label, h("b.figure", number(weight) + plusOrMinus(error)), remove, h(".track", h("i", { style })));
  };
  return h("ul.weights", rows.map(line));
}

function alternativeCard(best, shown, show) {
  const inBest = new Set(best.indices);
  const chip = (point) =>
    h(
      inBest.has(point.index) ? "span.chip" : "span.chip.new",
      h("span.label", { title: pointName(point) }, pointName(point)),
      h("b", number(point.weight, 3)),
    );
  const row = (fit, place) =>
    h(
      "tr.choice",
      { onclick: () => show(fit), "aria-current": fit === shown },
      h("td", button(".link", place + 1, undefined, { "aria-label": `Show fit ${place + 1}` })),
      h(
        "td.wide",
        h(
          ".chips",
          pointsOf(fit).map(chip),
          fit.status !== best.status && h("span.hint", fit.status.replace("_", " ")),
        ),
      ),
      h("td.figure", number(fit.distance)),
      h(
        "td.figure.muted",
        place > 0 && best.distance > 1e-9 * fit.distance && `+${number(100 * (fit.distance / best.distance - 1), 2)}%`,
      ),
    );
  const headings = ["Fit", "Points and weights", h("span.figure", "Distance"), h("span.figure", "Farther")];
  const about = best.alternatives.length ? "Choose one to draw it" : "No other fit was found";
  return card("Alternatives", h("span.hint", about), table(headings, [best, ...best.alternatives].map(row)));
}

function sizeCard(fits, shown, show) {
  const axis = { x: fits.map((_, at) => at + 1), whole: true, arrange: (values) => values, tick: String };
  const resting = "Choose a size to draw it";
  const hint = h("span.hint", resting);
  const onHover = (at) =>
    fill(
      hint,
      at === null ? resting : `k = ${at + 1}: ${number(fits[at].distance)}, ${fits[at].status.replace("_", " ")}`,
    );
  const series = [
    { values: fits.map((fit) => fit.distance), colour: "accent", mark: "both", width: 2 },
    { values: fits.map((fit) => (fit === shown ? fit.distance : null)), colour: "residual", mark: "dots" },
  ];
  const onPick = (at) => Number.isFinite(fits[at]?.distance) && show(fits[at]);
  return card(
    "Distance against k",
    hint,
    plot("Distance against k", axis, series, { size: "medium", onHover, onPick }),
  );
}
