// What is known of one fit, in words and figures.

import { h, note } from "../core/dom.js";
import { count, duration, number } from "../core/text.js";

const LIMITS = ["exclude", "only", "only_groups", "exclude_groups", "include", "one_per_group"];
const BOUNDS = ["min_weight", "max_weight", "min_origin", "max_origin"];
const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });
const ordinal = (n) => n + ({ one: "st", two: "nd", few: "rd" }[ORDINALS.select(n)] ?? "th");

export const STATUS_WORDS = {
  optimal: "proven",
  within_epsilon: "proven within epsilon",
  unproven: "not proven",
  rejected: "rejected",
  infeasible: "no fit exists",
  no_data: "empty",
};

/** The field of a fit that the search minimised at each size. */
export const minimised = (options) => (options.ridge || options.loss === "counts" ? "objective" : "distance");

/** A criterion's score. That of an exact fit comes as null. */
export const scoreText = (fit) => (fit.score === null && fit.distance !== null ? "−∞" : number(fit.score, 5));

/** Which fits this one was compared with, and how it stands among them. */
function proof(fit, { rank, size }, options) {
  const isLimited = [...LIMITS, ...BOUNDS].some((name) => options[name] !== undefined);
  const most = size ?? (options.min_gain ? fit.indices.length : options.k);
  const rivals = `${isLimited ? "allowed choice" : "choice"} of at most ${count(most, "point")}`;
  const nearer = minimised(options) === "distance" ? "comes nearer" : "fits better";
  const beats = options.criterion && !size ? `has a lower ${options.criterion.toUpperCase()}` : nearer;
  if (rank) return [`Proven ${ordinal(rank)} best`, `Except for those listed above it, no ${rivals} ${beats}.`];
  return [size ? `Proven best for k = ${size}` : "Proven best", `No other ${rivals} ${beats}.`];
}

function inWords(fit, place, { options, kind }) {
  const { status, objective, lower_bound, rmse } = fit;
  const bound =
    lower_bound > 0 && !place.rank ? `No fit’s ${minimised(options)} can be below ${number(lower_bound)}.` : "";
  if (status === "optimal") return proof(fit, place, options);
  if (status === "no_data") return ["Nothing to fit", "Every value of this vector is missing."];
  if (status === "rejected") return ["Rejected", `Its RMSE is ${number(rmse)}, above ${number(options.max_rmse)}.`];
  if (status === "infeasible") {
    const isBounded = BOUNDS.some((name) => options[name] !== undefined);
    const cause = isBounded ? "has weights within the bounds. Widen them, or change k" : "can give this vector";
    return ["No fit exists", `No allowed set of points ${cause}.`];
  }
  if (status === "within_epsilon") {
    const gap = lower_bound > 0 && !place.rank ? objective / lower_bound - 1 : options.epsilon;
    const best = place.rank ? `${ordinal(place.rank)} best` : place.size ? `best for k = ${place.size}` : "best";
    return [`Proven within ${number(Math.ceil(1000 * gap) / 10)}% of the ${best}`, bound];
  }
  const why =
    kind === "gram"
      ? "Time ran out before a proof: raise the time limit, or lower k."
      : `The ${kind} index searches without proof.`;
  const found = place.rank
    ? `${ordinal(place.rank)} best found`
    : place.size
      ? `Best found for k = ${place.size}`
      : "Best found";
  return [fit.distance === null ? "No fit found" : `${found}, not proven`, `${why} ${bound}`];
}

/** `place` is {} for the answer itself, or has an alternative's `rank` or the `size` that a fit is the best of. */
export function verdictCard(fit, place, asked, back) {
  const { options, notes, took } = asked;
  const [headline, detail] = inWords(fit, place, asked);
  const chooser = options.criterion?.toUpperCase() ?? (options.min_gain && "“Min gain”");
  const isChosen = chooser && !place.rank && !place.size && fit.distance !== null;
  const figures = {
    Distance: number(fit.distance),
    Objective: minimised(options) === "objective" && number(fit.objective),
    [options.criterion?.toUpperCase()]: fit.score !== undefined && scoreText(fit),
    RMSE: number(fit.rmse),
    Cosine: number(fit.cosine, 5),
  };
  const figure = ([name, value]) => value && h("", h("dt", name), h("dd", value));
  return h(
    `section.card.verdict.${fit.status}`,
    { "aria-label": "Verdict" },
    h(
      ".words",
      { role: "status" },
      h("h2", headline),
      h("p.muted", detail, isChosen && ` ${chooser} chose ${count(fit.indices.length, "point")}.`, " ", back),
    ),
    h("dl.figures", fit.distance !== null && Object.entries(figures).map(figure), figure(["Time", duration(took)])),
    note(...notes),
  );
}
