// The ways to give a vector. Each source is { element, read(signal, options) }. `read` gives null while there is no
// vector, or { values, dimensions?, declared?, member?, mixed?, notes? }: `member` is a point's index, and `mixed` maps
// indices to known weights.

import { requests, send } from "../core/api.js";
import { fill, h, segments } from "../core/dom.js";
import { pastedVector } from "../core/paste.js";
import { count, distinctNames, plainNumbers } from "../core/text.js";
import { spell } from "../core/wording.js";
import { fileChooser } from "./chooser.js";
import { fieldsOf, formOf } from "./fields.js";
import { mix } from "./mix.js";
import { pointPicker, pointTag } from "./picker.js";

const MOST_VALUES = 1_000_000; // fetched from a file of vectors
const MOST_LISTED = 1000;

export function vectorInput(context, onchange) {
  const sources = { mix, paste, file, member };
  for (const name in sources) sources[name] = sources[name](context, onchange);
  const body = h("");
  const names = { mix: "Mix", paste: "Paste", file: "File", member: "Point" };
  const which = segments("Vector", names, "mix", (name) => (show(name), onchange()));
  const source = () => sources[which.value()];

  function show(name) {
    which.set(name);
    fill(body, source().element);
  }

  /** A kind of work has its usual source, which takes over from a made-up mixture. */
  const suitWork = () => show(which.value() === "mix" ? (context.question.work().source ?? "mix") : which.value());
  context.events.addEventListener("work", suitWork);
  suitWork();
  return {
    element: h(".stack", which.element, body),
    read: (signal, options) => source().read(signal, options),
    evidence: (error, signal) => source().evidence?.(error, signal),
  };
}

function paste({ dataset, dimensions }, onchange) {
  const placeholder = `${count(dataset.d, "number")}, in a row or a column`;
  const text = h("textarea", {
    rows: 6,
    placeholder,
    spellcheck: false,
    "aria-label": "The vector’s numbers",
    oninput: onchange,
  });
  const resting = "With or without the dimensions’ names. An empty cell or NaN is a missing value.";
  const hint = h("span.hint.two-lines", resting);
  const notation = formOf({ decimal_mark: fieldsOf("Upload").decimal_mark }, onchange);
  const mark = notation.controls.decimal_mark.element;
  mark.hidden = true; // until the numbers leave it open

  /** Decimal commas, percentages and the like are for the server's file reader. */
  async function readByServer({ cells, names }, signal) {
    const lines = cells.map((cell, at) => `${names?.[at].replaceAll('"', "") ?? `value ${at}`}\t${cell}\n`);
    const file = new File(["name\tvalue\n", ...lines], "The pasted text");
    const shape = { layout: "columns", delimiter: "tab", skip_rows: 0, has_header: true, dimension_column: 0 };
    const request = requests.preview({ file, ...shape, ...notation.values(), role: "vectors", sample: 1 });
    const rows = await send(request, { signal }).catch((error) => {
      if (error.options?.includes("decimal_mark")) mark.hidden = false;
      throw error;
    });
    return { values: rows.values[0], dimensions: names && rows.dimensions, notes: rows.reading.notes };
  }

  async function read(signal) {
    hint.textContent = resting;
    if (!text.value.trim()) return null;
    const found = pastedVector(text.value, dataset.d, dimensions);
    const plain = !found.names && !notation.values().decimal_mark && plainNumbers(found.cells.join(";"));
    const vector = plain ? { values: plain } : await readByServer(found, signal);
    const missing = vector.values.filter((value) => value === null).length;
    const named = vector.dimensions ? " with their dimensions’ names" : "";
    hint.textContent = `Read ${count(vector.values.length, "value")}${named}${missing ? `, ${missing} of them missing` : ""}.`;
    return vector;
  }

  return { read, element: h(".stack.tight", h(".field", text, hint), mark) };
}

function file({ dataset }, onchange) {
  let rows = null;
  const chooser = fileChooser(
    "A file of vectors",
    () => ((rows = null), onchange()),
    () => likeThePoints(dataset),
  );
  const which = h("select", { "aria-label": "Which vector", onchange });
  const summary = h("span.hint");
  const choice = h(".field", { hidden: true }, which, summary);

  async function read(signal) {
    if (!chooser.file()) return null;
    if (rows === null) {
      choice.hidden = true;
      rows = await chooser.preview("vectors", Math.min(Math.ceil(MOST_VALUES / dataset.d), MOST_LISTED), { signal });
      const { n, d, notes } = rows.reading;
      const vectors = rows.indices.map((index, row) => ({ index, label: rows.labels?.[row] }));
      fill(
        which,
        vectors.map(distinctNames(vectors)).map((name) => h("option", name)),
      );
      const rest = n > vectors.length ? [`The first ${vectors.length} are listed; a batch fits them all.`] : [];
      summary.textContent = spell([`${count(n, "vector")} of ${count(d, "dimension")}.`, ...rest, ...notes].join(" "));
      choice.hidden = false;
    }
    return { values: rows.values[which.selectedIndex], dimensions: rows.dimensions, declared: rows.declared };
  }

  const evidence = (error, signal) => chooser.file() && rows === null && chooser.firstRows(error, signal);
  return { read, evidence, element: h(".stack", chooser.zone, choice, chooser.options) };
}

/** Whoever keeps points in columns usually keeps vectors so too. */
export const likeThePoints = (dataset) => (dataset.reading?.layout === "columns" ? { layout: "columns" } : {});

function member(context, onchange) {
  let chosen = null;
  const shown = h(".chips");
  const picker = pointPicker(context, "The point to fit", (point) => {
    chosen = point;
    fill(shown, h("span.chip", pointTag(point)));
    onchange();
  });
  const hint = h("span.hint", "One point, fitted by the others: a regression’s response, or the index to track.");
  return {
    read: () => chosen && { values: chosen.values, member: chosen.index },
    element: h(".field", picker.element, shown, hint),
  };
}
