// A fit's weights or counts, with their errors, their groups' totals and their rivals.

import { button, card, h, note } from "../core/dom.js";
import { number, pointName } from "../core/text.js";
import { pointTag } from "./picker.js";

const MOST_GROUPS = 12;
const DOUBTS = {
  capped: "There were too many likely sets to count them all, so these probabilities may be too high.",
  unproven: "Some likely sets may have been missed, so these probabilities may be far too high. Raise the time limit.",
};

const plusOrMinus = (error) => (error === undefined ? "" : ` ± ${number(error, 2)}`);
const chance = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

/** A point's `amount` is its count where the fit has counts, and otherwise its weight. */
export const pointsOf = (fit) =>
  fit.indices.map((index, at) => ({ index, label: fit.labels?.[at], amount: (fit.counts ?? fit.weights)[at] }));

function atBound(weight, least, most) {
  const isAt = (bound) => typeof bound === "number" && Math.abs(weight - bound) <= 1e-9 * Math.abs(bound);
  return (isAt(most) && "at its maximum") || (isAt(least) && "at its minimum");
}

export function weightCard(fit, { mixed, options, exclude }) {
  const rows = pointsOf(fit).map((point, at) => {
    const [weight, error] = [fit.weights[at], fit.weight_error?.[at]];
    const bounds = [options.min_weight, options.max_weight].map((bound) => bound?.[point.index] ?? bound);
    return {
      title: pointTag(point),
      amount: point.amount,
      error: fit.counts ? undefined : error,
      remarks: [
        fit.probability && `${chance(fit.probability[at])} likely`,
        fit.counts && error !== undefined && `weight ${number(weight)}${plusOrMinus(error)}`,
        atBound(weight, ...bounds),
        mixed?.has(point.index) && `mixed at ${number(mixed.get(point.index))}`,
      ],
      remove: button(".icon", "×", () => exclude(point), {
        title: "Exclude this point",
        "aria-label": `Exclude ${pointName(point)}`,
      }),
    };
  });
  if (fit.origin_weight !== undefined) {
    const remarks = ["shade or cash", atBound(fit.origin_weight, options.min_origin, options.max_origin)];
    rows.push({ title: h("span.label", "The origin"), amount: fit.origin_weight, remarks, colour: "vector" });
  }
  const others = { Intercept: fit.intercept, Dispersion: fit.dispersion };
  const aside = Object.entries(others).flatMap(([name, value]) =>
    value === undefined ? [] : `${name} ${number(value)}`,
  );
  return card(
    fit.counts ? "Counts" : "Weights",
    h("span.hint", aside.join(" · ")),
    rows.length ? bars(rows) : h("p.muted", "The fit uses no point."),
    groupChips(fit),
    rivalChips(fit),
    DOUBTS[fit.enumeration] && note(DOUBTS[fit.enumeration]),
  );
}

function bars(rows) {
  const reach = (sign) => Math.max(0, ...rows.map(({ amount, error }) => sign * amount + (error ?? 0)));
  const hasNegatives = rows.some((row) => row.amount < 0);
  const low = hasNegatives ? -reach(-1) : 0;
  const percent = (length) => `${(100 * length) / (reach(1) - low || 1)}%`;
  const between = (from, to) => ({
    left: percent(Math.max(from, low) - low),
    width: percent(to - Math.max(from, low)),
  });
  const line = ({ title, amount, error, remarks, remove, colour = amount < 0 ? "residual" : "accent" }) =>
    h(
      "li",
      h(".title", title, h("span.hint.remarks", remarks.filter(Boolean).join(", "))),
      h("b.figure", number(amount) + plusOrMinus(error)),
      remove,
      h(
        ".track",
        h("i", { style: { ...between(Math.min(amount, 0), Math.max(amount, 0)), background: `var(--${colour})` } }),
        error > 0 && h("i.error", { style: between(amount - error, amount + error) }),
      ),
    );
  return h("ul.weights", rows.map(line));
}

function groupChips({ group_weights = {}, group_weight_error, counts }) {
  const groups = Object.entries(group_weights).filter(([, weight]) => weight);
  groups.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const chip = ([name, weight]) =>
    h("span.chip", h("span.label", name), h("b", number(weight, 3) + plusOrMinus(group_weight_error?.[name])));
  const title = h("span.hint", counts ? "Weight by group" : "By group");
  return groups.length > 0 && h(".chips.totals", title, groups.slice(0, MOST_GROUPS).map(chip));
}

function rivalChips({ rival_indices = [], rival_labels, rival_probability }) {
  const chip = (index, at) =>
    h("span.chip", pointTag({ index, label: rival_labels?.[at] }), h("b", chance(rival_probability[at])));
  return rival_indices.length > 0 && h(".chips.totals", h("span.hint", "Rivals"), rival_indices.map(chip));
}
