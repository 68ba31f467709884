// The other fits of an answer, to choose among: its alternatives, and the best at each size.
// Each part is { element, mark(fit) }. It stays in the page while the choice moves, and so keeps the focus.

import { button, card, fill, h, table } from "../core/dom.js";
import { distinctNames, number, sentenceCase } from "../core/text.js";
import { plot } from "./plot.js";
import { minimised, scoreText, STATUS_WORDS } from "./verdict.js";
import { pointsOf } from "./weights.js";

const MOST_CHIPS = 12;

/**
 * `usual(place)` is the fit against which a row's points are new, `own` is the place of the answer, and `columns` maps
 * further headings to a fit's cells.
 */
function fitTable(fits, { noun, usual, own, columns }, options, show) {
  const nameOf = distinctNames(fits.flatMap(pointsOf));
  const figures = {
    [sentenceCase(minimised(options))]: (fit) => number(fit[minimised(options)]),
    ...(fits.some((fit) => fit.score !== undefined) && { [options.criterion.toUpperCase()]: scoreText }),
    ...columns,
  };

  function chips(fit, place) {
    const old = new Set(usual(place).indices);
    const all = pointsOf(fit);
    const points = all.filter((point, at) => at < MOST_CHIPS || !old.has(point.index));
    const chip = (point) =>
      h(
        old.has(point.index) ? "span.chip" : "span.chip.new",
        h("span.label", { title: nameOf(point) }, nameOf(point)),
        h("b", number(point.amount, 3)),
      );
    return h(
      ".chips",
      points.map(chip),
      points.length < all.length && h("span.hint", `and ${all.length - points.length} more`),
      place === own && h("span.badge.chosen", "the answer"),
      fit.status !== "optimal" && h("span.hint", STATUS_WORDS[fit.status]),
    );
  }

  function row(fit, place) {
    const exists = fit.distance !== null;
    const name = { "aria-label": `Show ${noun.toLowerCase()} ${place + 1}` };
    return h(
      exists ? "tr.choice" : "tr",
      { onclick: () => exists && show(fit) },
      h("td", exists ? button(".link", place + 1, undefined, name) : place + 1),
      h("td.wide", exists ? chips(fit, place) : h("span.hint", "No fit of this size")),
      Object.values(figures).map((text) => h("td.figure", text(fit, place))),
    );
  }

  const rows = fits.map(row);
  const headings = Object.keys(figures).map((name) => h("span.figure", name));
  return {
    element: table([noun, options.loss === "counts" ? "Points and counts" : "Points and weights", ...headings], rows),
    mark: (fit) => rows.forEach((each, place) => each.setAttribute("aria-current", fits[place] === fit)),
  };
}

export function alternativeCard(best, options, show) {
  const worse = ({ objective }, place) =>
    place > 0 && best.objective > 1e-9 * objective && `+${number(100 * (objective / best.objective - 1), 2)}%`;
  const layout = { noun: "Fit", usual: () => best, columns: options.criterion ? {} : { "Worse by": worse } };
  const { element, mark } = fitTable([best, ...best.alternatives], layout, options, show);
  const about = best.alternatives.length ? "Shaded points are not in the best fit" : "No other fit was found";
  return { element: card("Alternatives", h("span.hint", about), element), mark };
}

export function sizeCard(fits, own, options, show) {
  const usual = (place) => fits[Math.max(place - 1, 0)];
  const { element, mark } = fitTable(fits, { noun: "Size", usual, own }, options, show);
  return {
    element: card("Best set at each size", h("span.hint", "Shaded points are new at that size"), element),
    mark,
  };
}

/** `own` is the place of the answer's own size, where the keys start. */
export function sizePlot(fits, own, options, show) {
  let chosen = own;
  const field = minimised(options);
  const title = `${sentenceCase(field)} against k`;
  const axis = { x: fits.map((_, at) => at + 1), whole: true, arrange: (values) => values, tick: String };
  const resting = "Choose a size to draw it";
  const hint = h("span.hint", resting);
  const describe = (at) => `k = ${at + 1}: ${number(fits[at][field])}, ${STATUS_WORDS[fits[at].status]}`;
  const onHover = (at) => fill(hint, at === null ? resting : describe(at));
  const onPick = (at) => Number.isFinite(fits[at]?.distance) && show(fits[at]);
  const series = [
    { values: fits.map((fit) => fit[field]), colour: "accent", mark: "both", width: 2 },
    { values: [], colour: "residual", mark: "dots", size: 10 },
  ];
  const chart = plot(title, axis, series, { size: "medium", onHover, onPick });
  const slider = h(
    ".slider",
    { role: "slider", tabIndex: 0, "aria-label": "Size", "aria-valuemin": 1, "aria-valuemax": fits.length, onkeydown },
    chart,
  );

  function onkeydown(event) {
    const [less, more] = [chosen - 1, chosen + 1];
    const ends = { Home: fits.findIndex((fit) => fit.distance !== null), End: fits.length - 1 };
    const at = { ArrowLeft: less, ArrowDown: less, ArrowRight: more, ArrowUp: more, ...ends }[event.key];
    if (at === undefined) return;
    event.preventDefault();
    onPick(at);
  }

  function mark(fit) {
    chosen = fits.includes(fit) ? fits.indexOf(fit) : own;
    chart.revise(
      1,
      fits.map((each, at) => (at === chosen ? each[field] : null)),
    );
    slider.setAttribute("aria-valuenow", chosen + 1);
    slider.setAttribute("aria-valuetext", describe(chosen));
  }

  return { element: card(title, hint, slider), mark };
}
