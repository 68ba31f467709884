// Choosing a file, with its companions and the options for reading it.

import { requests, send } from "../core/api.js";
import { button, card, fill, h, pause } from "../core/dom.js";
import { bytes } from "../core/text.js";
import { optionsIn } from "../core/wording.js";
import { fieldsOf, formOf, reveal } from "./fields.js";
import { fileFields, gathered, mainFile } from "./files.js";
import { excerptView } from "./sample.js";

const MOST_LISTED = 4;
const SETTLE = 0.25; // seconds, so that typing an option does not send the file at every key
const FORMATS =
  "CSV and other text, xlsx, Parquet, JSON, npy, npz, MATLAB, GeoTIFF, ENVI with its .hdr, or several files of one spectrum each.";

export const MOST_RESENT = 50e6; // bytes. A larger file is not sent just to show a little more of it.

/**
 * `fields()` is the multipart form so far, and `options` is hidden until there is a file. `onNewFile(file)` gives the
 * options to start with. A file of the same name as the last is taken for a corrected one, and keeps them.
 */
export function fileChooser(label, onchange, onNewFile) {
  let files = [];
  const readOptions = Object.entries(fieldsOf("Upload")).filter(
    ([, field]) => (field.items ?? field).format !== "binary",
  );
  const form = formOf(Object.fromEntries(readOptions), onchange);
  const more = h("details", h("summary", "More reading options"), h(".stack", form.elementsBut("layout")));
  const options = h(".stack", { hidden: true }, h(".stack", form.controls.layout.element), more);
  const input = h("input", { type: "file", multiple: true, "aria-label": label, onchange: () => take(input.files) });
  const [caption, list] = [h(""), h(".files")];
  const target = h("label.drop", input, caption);
  target.ondragover = (event) => (event.preventDefault(), target.classList.add("over"));
  target.ondragleave = () => target.classList.remove("over");
  target.ondrop = (event) => (event.preventDefault(), target.classList.remove("over"), take(event.dataTransfer.files));

  function take(given) {
    if (given.length) hold(gathered(files, [...given]));
    input.value = ""; // so that choosing the same file again, after an edit, is a change
  }

  function hold(next) {
    const isNew = mainFile(next).name !== mainFile(files)?.name;
    files = next;
    if (isNew) setOptions(onNewFile(mainFile(files)));
    options.hidden = false;
    target.classList.add("chosen");
    fill(caption, h("span.hint", "Drop or choose another file."));
    const rest = files.length - MOST_LISTED;
    fill(list, files.slice(0, MOST_LISTED).map(line), rest > 0 && h("strong", `and ${rest} more`));
    onchange();
  }

  function setOptions(values) {
    form.set(values);
    form.filledIn().forEach(reveal);
  }

  function line(file) {
    const remove = () => (input.focus(), hold(files.filter((other) => other !== file)));
    return h(
      "",
      h("strong.label", { title: file.name }, file.name),
      h("span.hint", bytes(file.size)),
      files.length > 1 && button(".icon", "×", remove, { "aria-label": `Remove ${file.name}` }),
    );
  }

  const fields = () => ({ ...fileFields(files), ...form.values() });

  /** How the server reads it. Options that its notes or its refusal name are marked. */
  async function preview(role, sample, settings) {
    await pause(SETTLE, settings.signal);
    try {
      const rows = await send(requests.preview({ ...fields(), role, sample }), settings);
      form.highlight(rows.reading.notes.flatMap(optionsIn));
      return rows;
    } catch (error) {
      if (!settings.signal.aborted) form.highlight(error.options);
      throw error;
    }
  }

  /** A card with the first rows of the file that `error` refused, if the server can show any. */
  async function firstRows(error, signal) {
    if (!error.code || mainFile(files).size > MOST_RESENT) return null;
    const { items } = await send(requests.excerpt(fields()), { signal }).catch(() => ({ items: [] }));
    signal.throwIfAborted();
    return items.length > 0 && card("How the file begins", null, h(".stack", items.map(excerptView)));
  }

  fill(caption, h("strong", label), h("span.hint", `Drop it here, or click to choose. ${FORMATS}`));
  return {
    zone: h(".stack.tight", list, target),
    file: () => mainFile(files),
    options,
    fields,
    preview,
    firstRows,
    adjust: (values) => setOptions({ ...form.values(), ...values }),
    highlight: form.highlight,
  };
}

/** Shows an upload's progress in `outlet`, and then what the server is doing with it. */
export function uploadProgress(outlet, then) {
  const [bar, text] = [h("progress", { "aria-label": "Upload" }), h("span.hint", "Sending the file…")];
  fill(outlet, h(".progress", bar, text));
  return (share) => {
    if (share < 1) return void (bar.value = share);
    bar.removeAttribute("value");
    text.textContent = then;
  };
}
