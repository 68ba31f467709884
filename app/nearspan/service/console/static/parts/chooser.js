// Choosing a file, with its ENVI companions and the options for reading it.

import { requests, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { bytes } from "../core/text.js";
import { fieldsOf, formOf } from "./fields.js";

const MOST_LISTED = 4;

/** `fields()` is the multipart form so far, and `options` is hidden until there is a file. */
export function fileChooser(label, onchange, defaults = {}) {
  let files = [];
  const readOptions = Object.entries(fieldsOf("Upload")).filter(([, field]) => (field.items ?? field).format !== "binary");
  const form = formOf(Object.fromEntries(readOptions), onchange);
  const more = h("details", h("summary", "More reading options"), h(".stack", form.elementsBut("layout")));
  const options = h(".stack", { hidden: true }, form.controls.layout.element, more);
  const input = h("input", { type: "file", multiple: true, "aria-label": label, onchange: () => take(input.files) });
  const caption = h(
    "",
    h("strong", label),
    h(
      "span.hint",
      "Drop it here, or click to choose. CSV and other text, xlsx, Parquet, JSON, npy, npz, MATLAB, GeoTIFF, ENVI with its .hdr, or several files of one spectrum each.",
    ),
  );
  const zone = h("label.drop", input, caption);
  zone.ondragover = (event) => (event.preventDefault(), zone.classList.add("over"));
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => (event.preventDefault(), zone.classList.remove("over"), take(event.dataTransfer.files));

  function take(given) {
    if (!given.length) return;
    files = [...given];
    input.value = ""; // so that choosing the same file again, after an edit, is a change
    for (const [name, control] of Object.entries(form.controls)) control.set(defaults[name]);
    options.hidden = false;
    zone.classList.add("chosen");
    const line = (file) => h("strong", file.name, " ", h("span.hint", bytes(file.size)));
    const lines = files.slice(0, MOST_LISTED).map(line);
    if (files.length > MOST_LISTED) lines.push(h("strong", `and ${files.length - MOST_LISTED} more`));
    fill(caption, lines, h("span.hint", "Drop or choose another to replace it."));
    onchange();
  }

  const fields = () => ({ ...sorted(files), ...form.values() });

  /** How the server reads it. Options that its notes or its refusal name are marked. */
  async function preview(role, sample, settings) {
    form.highlight();
    try {
      const rows = await send(requests.preview({ ...fields(), role, sample }), settings);
      form.highlight(
        rows.reading.notes
          .join(" ")
          .match(/\w+_\w+/g)
          ?.join(" "),
      );
      return rows;
    } catch (error) {
      form.highlight(error.message);
      throw error;
    }
  }

  return { zone, options, fields, preview, highlight: form.highlight };
}

function sorted(files) {
  if (!files.length) throw new Error("Choose a file first.");
  const envi_header = files.find((file) => /\.hdr$/i.test(file.name));
  const groups_file = envi_header && files.find((file) => /\.csv$/i.test(file.name));
  const rest = files.filter((file) => file !== envi_header && file !== groups_file);
  if (!rest.length) throw new Error(`${envi_header.name} is an ENVI header. Choose it together with its data file.`);
  if (rest.length > 1 && envi_header)
    throw new Error("Choose one ENVI data file with its .hdr and, if it has one, its CSV of groups.");
  return { file: rest[0], more_files: rest.length > 1 ? rest.slice(1) : undefined, envi_header, groups_file };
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
