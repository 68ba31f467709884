// Finding a dataset's points by label or index. The server searches, so the dataset's size does not matter.

import { requests, send } from "../core/api.js";
import { button, fill, h, latest, uniqueId } from "../core/dom.js";
import { pointName } from "../core/text.js";
import { labelled, reveal } from "./fields.js";

const SUGGESTIONS = 8;

/** Points as { index, label, group, values }. */
export async function fetchPoints(context, query, signal) {
  const page = await send(requests.points(context.dataset.name, query), { signal });
  context.checkVersion(page.dataset_version);
  const point = (index, row) => ({
    index,
    label: page.labels?.[row],
    group: page.groups?.[row],
    values: page.points[row],
  });
  return page.indices.map(point);
}

/** The query for what a person typed: part of a label, or # and an index. */
export function searchFor(dataset, text, limit) {
  const index = text.match(dataset.has_labels ? /^#(\d+)$/ : /^#?(\d+)$/)?.[1];
  if (index) return { indices: [index] };
  return { search: text === "" || text === "#" ? undefined : text, limit };
}

export const searchHint = (dataset) =>
  dataset.has_labels ? "Search labels, or #index" : `An index, 0 to ${dataset.n - 1}`;

/** An entry for each label that several of these points share. In place of an index it has the label. */
function sharedLabels(points) {
  const repeats = points.map((point) => point.label).filter((label, at, all) => label && all.indexOf(label) < at);
  return [...new Set(repeats)].map((label) => ({ index: label, label: `Every “${label}”` }));
}

export function pointPicker(context, label, onpick, { wholeLabels = false } = {}) {
  const { dataset, signal } = context;
  let active = 0;
  const list = h(".suggestions", {
    id: uniqueId(),
    role: "listbox",
    hidden: true,
    onmousedown: (event) => event.preventDefault(),
  });
  const input = h("input", {
    type: "text",
    role: "combobox",
    placeholder: searchHint(dataset),
    autocomplete: "off",
    spellcheck: false,
  });
  input.setAttribute("aria-label", label);
  input.setAttribute("aria-controls", list.id);

  function open(shown) {
    list.hidden = !shown;
    input.setAttribute("aria-expanded", shown);
  }

  function activate(place) {
    const options = list.querySelectorAll("[role=option]");
    active = (place + options.length) % options.length || 0;
    options.forEach((option, at) => option.setAttribute("aria-selected", at === active));
    input.setAttribute("aria-activedescendant", options[active]?.id ?? "");
  }

  const suggest = latest(signal, list, async (signal) => {
    open(true);
    const points = await fetchPoints(context, searchFor(dataset, input.value.trim(), SUGGESTIONS), signal);
    if (wholeLabels) points.unshift(...sharedLabels(points));
    const pick = (point) => ((input.value = ""), open(false), onpick(point));
    const option = (point) =>
      h(
        "",
        { id: uniqueId(), role: "option", onclick: () => pick(point) },
        h("span.label", pointName(point)),
        h("span.hint", point.group, point.values && point.label && ` #${point.index}`),
      );
    fill(list, points.length ? points.map(option) : h("p.hint", "No point has such a label."));
    activate(0);
  });

  let searching;
  input.oninput = input.onclick = () => (searching = suggest());
  input.onblur = () => open(false);
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") open(false);
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (list.hidden) return input.oninput();
    await searching;
    if (step) activate(active + step);
    else list.querySelector("[aria-selected=true]")?.click();
  };
  open(false);
  return { input, element: h(".picker", input, list) };
}

/** A point's label with its index, since labels may repeat. */
export const pointTag = (point) => [
  h("span.label", { title: pointName(point) }, pointName(point)),
  point.label && typeof point.index === "number" && h("span.hint", `#${point.index}`),
];

export const removeButton = (point, onclick) =>
  button(".icon", "×", onclick, { "aria-label": `Remove ${pointName(point)}` });

/** A maker of controls (see fields.js) for options that list points. Its `set` empties it, and `add` takes points. */
export const pointList = (context, settings) => (name, field, onchange) => {
  const chosen = new Map();
  const chips = h(".chips");
  const picker = pointPicker(context, name, add, settings);
  const element = labelled(name, field, picker.input);
  picker.input.removeAttribute("aria-label");
  element.querySelector("label").after(picker.element, chips);
  picker.element.prepend(picker.input);
  element.classList.remove("row");

  function list() {
    const chip = (point) =>
      h(
        "span.chip",
        pointTag(point),
        removeButton(point, () => (chosen.delete(point.index), list(), picker.input.focus(), onchange())),
      );
    fill(chips, [...chosen.values()].map(chip));
  }

  function add(...points) {
    for (const point of points) chosen.set(point.index, point);
    reveal(element);
    list();
    onchange();
  }

  return {
    element,
    add,
    set: () => (chosen.clear(), list()),
    value: () => (chosen.size ? [...chosen.keys()] : undefined),
  };
};
