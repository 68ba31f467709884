// Some rows of a file or dataset, drawn and listed. `rows` is { indices, labels, groups, dimensions, values }.

import { axisOf } from "../core/axis.js";
import { fill, h, note, table } from "../core/dom.js";
import { count, dimensionName, number, pointName, some } from "../core/text.js";
import { plot, swatch } from "./plot.js";

const COLOURS = 8;
const COLUMNS = 7;
const MOST_VALUES = 20_000;
const FORMATS = {
  delimited: "delimited text",
  envi: "ENVI",
  envi_plot: "ENVI plot file",
  folder: "a file for each",
  geotiff: "GeoTIFF",
  json: "JSON",
  mat: "MATLAB",
  parquet: "Parquet",
};
const LAYOUTS = { rows: "a row", columns: "a column", long: "a row for each dimension" };

export const MOST_DRAWN = 60;

const nameOf = (rows, row) => pointName({ index: rows.indices[row], label: rows.labels?.[row] });

/** Fewer of the rows, evenly spread, where they are so long that all would be a slow smear. */
function thinned(rows) {
  const step = Math.ceil(rows.values.length / Math.max(MOST_VALUES / rows.values[0].length, 3));
  const thin = (list) => list?.filter((_, row) => row % step === 0);
  return {
    ...rows,
    indices: thin(rows.indices),
    labels: thin(rows.labels),
    groups: thin(rows.groups),
    values: thin(rows.values),
  };
}

/** `hues` gives each group its colour's number, and gains the groups that it lacks. */
export function samplePlot(sample, n, hues = new Map()) {
  const rows = thinned(sample);
  const axis = axisOf(rows.dimensions, rows.values[0].length);
  const keys = rows.values.map((_, row) => rows.groups?.[row] ?? row);
  const kinds = [...new Set(keys)];
  for (const group of rows.groups ?? []) if (!hues.has(group)) hues.set(group, hues.size);
  const colour = (key) => `hue-${(hues.get(key) ?? key) % COLOURS}`;
  const alpha = keys.length > 12 ? 0.6 : 1;
  const series = rows.values.map((values, row) => ({ values, colour: colour(keys[row]), width: 1.25, alpha }));
  const resting = n > keys.length ? `${keys.length} of ${n.toLocaleString("en")} drawn` : "";
  const where = h("span.where", resting);
  const named = new Set(kinds.map(colour)).size === kinds.length ? kinds : [];
  const entries = named.map((key) => h("span", swatch(colour(key)), rows.groups ? key : nameOf(rows, key)));

  function onHover(at, row) {
    if (at === null || row === null) return fill(where, resting);
    fill(where, `${nameOf(rows, row)} · ${axis.nameAt(at)} · ${number(axis.arrange(rows.values[row])[at])}`);
  }

  return h("", h(".legend", entries, where), plot("The points", axis, series, { onHover, focus: true }));
}

/** Of more than `most` rows, so many are listed, evenly spread. */
export function sampleTable(rows, most = Infinity) {
  const d = rows.values[0].length;
  const columns = d <= COLUMNS ? [...Array(d).keys()] : [...Array(COLUMNS - 2).keys(), null, d - 1];
  const length = Math.min(rows.values.length, most);
  const listed = Array.from({ length }, (_, at) => Math.round((at * (rows.values.length - 1)) / (length - 1)) || 0);
  const line = (row) =>
    h(
      "tr",
      h("td.muted", rows.indices[row]),
      [rows.labels, rows.groups].map((names) => names && h("td.label", { title: names[row] }, names[row])),
      columns.map((column) => h("td.figure", column === null ? "…" : number(rows.values[row][column]))),
    );
  const headings = columns.map((column) =>
    h("span.figure", column === null ? "…" : dimensionName(rows.dimensions?.[column] ?? column)),
  );
  return table(["#", rows.labels && "Label", rows.groups && "Group", ...headings].filter(Boolean), listed.map(line));
}

/** The corner of a text, a sheet or an array as it is stored, with the positions by which options name its columns. */
export function excerptView({ key, shape, rows }) {
  if (!shape) return h("pre.lines", { tabIndex: 0 }, rows.join("\n"));
  const line = (cells) =>
    h(
      "tr",
      cells.map((cell) => h("td.figure", cell)),
    );
  const headings = (rows[0] ?? []).map((_, column) => h("span.figure", column));
  const size = `${count(shape[0], "row")} × ${count(shape[1], "column")}`;
  return h("", h("p", key && h("strong", key, " "), h("span.hint", size)), table(headings, rows.map(line)));
}

/** The server's account of how it read a file. */
export function readingFacts(reading, noun) {
  const facts = {
    Found: `${count(reading.n, noun)} of ${count(reading.d, "dimension")}`,
    Format: FORMATS[reading.format] ?? reading.format,
    Layout: `each ${noun} is ${LAYOUTS[reading.layout]}`,
    "Sheet or array": reading.key,
    Header: reading.has_header && "the first row",
    Labels: reading.label_column,
    Groups: reading.group_column,
    "Column of dimensions": some(reading.dimension_columns),
    "Left out": some(reading.columns_left_out),
    Dropped:
      (reading.dropped_points && count(reading.dropped_points, "point")) ||
      (reading.dropped_dimensions && count(reading.dropped_dimensions, "dimension")),
    Unreadable: reading.bad_vectors && count(reading.bad_vectors, "vector"),
  };
  return [
    h(
      "dl.facts",
      Object.entries(facts).map(([name, text]) => (text ? h("", h("dt", name), h("dd", text)) : null)),
    ),
    note(...reading.notes),
  ];
}
