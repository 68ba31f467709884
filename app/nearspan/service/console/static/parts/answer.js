// One vector's answer: the verdict, the curves and the weights of the fit that is chosen, and the fits to choose among.

import { button, card, fill, h, uniqueId } from "../core/dom.js";
import { alternativeCard, sizeCard, sizePlot } from "./choices.js";
import { liveLegend, plot } from "./plot.js";
import { verdictCard } from "./verdict.js";
import { weightCard } from "./weights.js";

const setOf = (fit) => String(fit.indices.toSorted());

/** `asked` is { axis, vector, notes, mixed, options, kind, took, exclude(point) }. `vector` is aligned to the fit. */
export function answerView(best, asked) {
  if (best.distance === null) return verdictCard(best, {}, asked);
  const { alternatives, by_size: sizes = [] } = best;
  const [verdict, curves, weights] = [h(".holder", { tabIndex: -1 }), h(""), h("")];
  const own = sizes.findIndex((fit) => fit.distance !== null && setOf(fit) === setOf(best));
  const choices = [
    sizes.length > 1 && sizePlot(sizes, own < 0 ? sizes.length - 1 : own, asked.options, show),
    sizes.length > 1 && sizeCard(sizes, own, asked.options, show),
    alternatives && alternativeCard(best, asked.options, show),
  ];

  function placeOf(fit) {
    if (fit === best) return {};
    return sizes.includes(fit) ? { size: sizes.indexOf(fit) + 1 } : { rank: alternatives.indexOf(fit) + 2 };
  }

  function show(fit) {
    const { rank, size } = placeOf(fit);
    const name = rank ? `: alternative ${rank}` : size ? `: k = ${size}` : "";
    const back = fit !== best && button(".link", "Back to the answer", () => (show(best), verdict.focus()));
    fill(verdict, verdictCard(fit, { rank, size }, asked, back));
    fill(curves, card(`Vector and fit${name}`, null, curvePlots(fit, asked)));
    fill(weights, weightCard(fit, asked));
    for (const part of choices) if (part) part.mark(fit);
  }

  show(best);
  const [chart, ...tables] = choices.map((part) => part?.element);
  return [verdict, curves, h(".pair", weights, chart), tables];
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
