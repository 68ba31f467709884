// Some rows of a file or dataset, drawn and listed. `rows` is { indices, labels, groups, dimensions, values }.

import { axisOf } from "../core/axis.js";
import { fill, h, table } from "../core/dom.js";
import { count, number, pointName, some } from "../core/text.js";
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

export function samplePlot(sample, n) {
  const rows = thinned(sample);
  const axis = axisOf(rows.dimensions, rows.values[0].length);
  const keys = rows.values.map((_, row) => rows.groups?.[row] ?? row);
  const kinds = [...new Set(keys)];
  const colour = (key) => `hue-${kinds.indexOf(key) % COLOURS}`;
  const alpha = keys.length > 12 ? 0.6 : 1;
  const series = rows.values.map((values, row) => ({ values, colour: colour(keys[row]), width: 1.25, alpha }));
  const resting = n > keys.length ? `${keys.length} of ${n.toLocaleString("en")} drawn` : "";
  const where = h("span.where", resting);
  const named = kinds.length <= COLOURS ? kinds : [];
  const entries = named.map((key) => h("span", swatch(colour(key)), rows.groups ? key : nameOf(rows, key)));

  function onHover(at, row) {
    if (at === null || row === null) return fill(where, resting);
    fill(where, `${nameOf(rows, row)} · ${axis.nameAt(at)} · ${number(axis.arrange(rows.values[row])[at])}`);
  }

  return h("", h(".legend", entries, where), plot("The points", axis, series, { onHover, focus: true }));
}

export function sampleTable(rows, most = Infinity) {
  const d = rows.values[0].length;
  const columns = d <= COLUMNS ? [...Array(d).keys()] : [...Array(COLUMNS - 2).keys(), null, d - 1];
  const line = (values, row) =>
    h(
      "tr",
      h("td.muted", rows.indices[row]),
      [rows.labels, rows.groups].map((names) => names && h("td.label", { title: names[row] }, names[row])),
      columns.map((column) => h("td.figure", column === null ? "…" : number(values[column]))),
    );
  const headings = columns.map((column) =>
    h("span.figure", column === null ? "…" : (rows.dimensions?.[column] ?? column)),
  );
  return table(
    ["#", rows.labels && "Label", rows.groups && "Group", ...headings].filter(Boolean),
    rows.values.slice(0, most).map(line),
  );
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
    "Dimension names": some(reading.dimension_columns),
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
    reading.notes.map((note) => h("p.note", note)),
  ];
}
