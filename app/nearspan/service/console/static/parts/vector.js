// The ways to give a vector. Each source is { element, read(signal) }. `read` gives null while there is no vector, or
// { values, dimensions?, member?, mixed? }: `member` is a point's index, and `mixed` maps indices to known weights.

import { requests, send } from "../core/api.js";
import { button, fill, h, segments } from "../core/dom.js";
import { count, plainNumbers, pointName } from "../core/text.js";
import { fileChooser } from "./chooser.js";
import { fetchPoints, pointPicker, removeButton } from "./picker.js";

const SHARES = [[1], [0.6, 0.4], [0.5, 0.3, 0.2]];
const MOST_VALUES = 1_000_000; // fetched from a file of vectors
const MOST_LISTED = 1000;

export function vectorInput(context, onchange) {
  const sources = { mix, paste, file, member };
  for (const name in sources) sources[name] = sources[name](context, onchange);
  const body = h("", sources.mix.element);
  const which = segments("Vector", { mix: "Mix", paste: "Paste", file: "File", member: "Point" }, "mix", (name) => {
    fill(body, sources[name].element);
    onchange();
  });
  return { element: h(".stack", which.element, body), read: (signal) => sources[which.value()].read(signal) };
}

const gaussian = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());

function mix(context, onchange) {
  const { n, d } = context.dataset;
  let parts = null; // to be drawn at random
  const grain = Array.from({ length: d }, gaussian); // kept, so that only what a person changes moves the answer
  const list = h(".parts");
  const noise = h("input", { type: "number", min: 0, step: "any", value: 1, onchange });
  const without = (point) => (parts ?? []).filter((each) => each.index !== point.index);
  const picker = pointPicker(context, "Add a point", (point) => change([...without(point), part(point, 0.25)]));

  function hold(next) {
    parts = next;
    fill(
      list,
      parts.map((each) => each.row),
    );
  }

  function change(next) {
    hold(next);
    onchange();
  }

  function part(point, weight) {
    const input = h("input", {
      type: "number",
      step: "any",
      value: weight,
      "aria-label": `Weight of ${pointName(point)}`,
      onchange,
    });
    const remove = removeButton(point, () => change(without(point)));
    return {
      ...point,
      input,
      row: h(".part", input, h("span.label", { title: pointName(point) }, pointName(point)), remove),
    };
  }

  async function read(signal) {
    if (parts === null) {
      const indices = new Set();
      while (indices.size < Math.min(n, SHARES.length)) indices.add(Math.floor(Math.random() * n));
      const points = await fetchPoints(context.dataset, { indices: [...indices] }, signal);
      hold(points.map((point, place) => part(point, SHARES[points.length - 1][place])));
    }
    if (!parts.length) return null;
    const mixed = new Map(parts.map((each) => [each.index, each.input.valueAsNumber || 0]));
    const clean = grain.map((_, at) => parts.reduce((sum, each) => sum + mixed.get(each.index) * each.values[at], 0));
    const spread =
      ((noise.valueAsNumber || 0) / 100) * Math.sqrt(clean.reduce((sum, value) => sum + value ** 2, 0) / d);
    return {
      mixed,
      values: clean.map((value, at) => (spread ? Number((value + spread * grain[at]).toPrecision(7)) : value)),
    };
  }

  const shuffle = button("", "Shuffle", () => ((parts = null), onchange()));
  return {
    read,
    element: h(
      ".stack.tight",
      list,
      picker.element,
      h(".actions", h("label.inline.grow", "Noise", noise, "%"), shuffle),
    ),
  };
}

function paste({ dataset }, onchange) {
  const placeholder = `${count(dataset.d, "number")}, in a row or a column`;
  const text = h("textarea", {
    rows: 6,
    placeholder,
    spellcheck: false,
    "aria-label": "The vector’s numbers",
    oninput: onchange,
  });

  async function read(signal) {
    if (!text.value.trim()) return null;
    const values = plainNumbers(text.value);
    if (values) return { values };
    // Names, decimal commas and the like are for the server's file reader.
    const layout = text.value.trim().split("\n").length > 2 ? "columns" : "rows";
    const form = { file: new File([text.value], "pasted.txt"), layout, role: "vectors", sample: 1 };
    const { reading, dimensions, values: rows } = await send(requests.preview(form), { signal });
    if (reading.n !== 1)
      throw new Error(`The text holds ${count(reading.n, "vector")}. Paste one, or give them as a file.`);
    if (reading.bad_vectors) throw new Error(reading.notes.join(" "));
    return { values: rows[0], dimensions };
  }

  return {
    read,
    element: h(".field", text, h("span.hint", "With or without the dimensions’ names. NaN marks a missing value.")),
  };
}

function file({ dataset }, onchange) {
  let rows = null;
  const chooser = fileChooser("A file of vectors", () => ((rows = null), onchange()), {
    layout: likeThePoints(dataset),
  });
  const which = h("select", { "aria-label": "Which vector", onchange });
  const summary = h("span.hint");
  const choice = h(".field", { hidden: true }, which, summary);

  async function read(signal) {
    if (chooser.options.hidden) return null;
    if (rows === null) {
      choice.hidden = true;
      rows = await chooser.preview("vectors", Math.min(Math.ceil(MOST_VALUES / dataset.d), MOST_LISTED), { signal });
      const { n, d } = rows.reading;
      fill(
        which,
        rows.indices.map((index, row) => h("option", pointName({ index, label: rows.labels?.[row] }))),
      );
      const rest = n > rows.indices.length && `The first ${rows.indices.length} are listed; a batch fits them all.`;
      summary.textContent = [`${count(n, "vector")} of ${count(d, "dimension")}.`, rest, ...rows.reading.notes]
        .filter(Boolean)
        .join(" ");
      choice.hidden = false;
    }
    return { values: rows.values[which.selectedIndex], dimensions: rows.dimensions };
  }

  return { read, element: h(".stack", chooser.zone, choice, chooser.options) };
}

/** Whoever keeps points in columns usually keeps vectors so too. */
export const likeThePoints = (dataset) => (dataset.reading?.layout === "columns" ? "columns" : undefined);

function member(context, onchange) {
  let chosen = null;
  const shown = h(".chips");
  const picker = pointPicker(context, "The point to fit", (point) => {
    chosen = point;
    fill(shown, h("span.chip", h("span.label", pointName(point))));
    onchange();
  });
  const hint = h("span.hint", "One point, fitted by the others. In a regression table, choose the response.");
  return {
    read: () => chosen && { values: chosen.values, member: chosen.index },
    element: h(".field", picker.element, shown, hint),
  };
}
