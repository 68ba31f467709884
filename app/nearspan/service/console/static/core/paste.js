// Finding the one vector in pasted text. Where it could be cut up in several ways, the dataset's dimensions decide.

import { count, isNumber } from "./text.js";

// In any country's notation.
const NUMERAL = /^[-+−]?(?=[.,]?\d)(\d*|\d{1,3}([.,'’\u00a0\u202f]\d{3})+)([.,]\d*)?(e[-+−]?\d+)?\s?%?$/i;
const MISSING = /^(|nan|#?n\/?a|null|none|-|\?|\.)$/i;

const isValue = (cell) => NUMERAL.test(cell) || MISSING.test(cell);
const keyOf = (name) => (NUMERAL.test(name) ? Number(name.replace(",", ".")) : name);
const transposed = (rows) => rows[0].map((_, column) => rows.map((row) => row[column]));

/** { cells, names? }, both still text. `dimensions` are the dataset's d names, if it has any. */
export function pastedVector(text, d, dimensions) {
  const tables = tablesIn(text);
  const readings = tables.flatMap((rows) => [rows, transposed(rows)].map((each) => reading(each, d))).filter(Boolean);
  const known = new Set(dimensions?.map((name) => keyOf(name.trim())));
  const matches = (names) => new Set(names.map(keyOf).filter((key) => known.has(key))).size;
  const isMatched = ({ names }) => names?.length > 1 && 2 * matches(names) > names.length;
  const plausible = readings.filter(({ names }) => !names || couldName(names));
  const found = readings.find(isMatched) ?? plausible.find(({ cells }) => cells.length === d) ?? plausible[0];
  if (found) return found;
  const words = text.trim().split(/[\s,;]+/);
  if (words.length === d && words.every(isValue)) return { cells: words }; // a list that was wrapped over lines
  throw new Error(whyNot(tables.findLast((rows) => rows[0].length > 1) ?? tables[0]));
}

/** The text as rows of equally many cells, for each separator that it may have. */
function tablesIn(text) {
  const list = text.match(/^\s*(?:array)?[[(]+([^]*?)[\])]+\s*$/)?.[1];
  // A spreadsheet ends its last row with a line break. Any more is an empty cell.
  const lines = list ? [list.replace(/\s+/g, " ")] : text.replace(/\r?\n$/, "").split(/\r?\n/);
  const sure = ["\t", ";"].find((mark) => lines.some((line) => line.includes(mark)));
  const separators = sure ? [sure] : [...(lines.length > 1 ? ["\n"] : []), ",", /(?<=\S) +(?=\S)/];
  return separators.map((separator) => {
    const rows = lines.map((line) => line.split(separator).map((cell) => cell.trim().replace(/^"(.*)"$/, "$1")));
    const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
    return rows.map((row) => Array.from({ length: width }, (_, column) => row[column] ?? ""));
  });
}

/** The rows as a vector, if each is a value after any names. The first may be a heading. */
function reading(table, d) {
  const width = 1 + table[0].findLastIndex((_, column) => table.some((row) => row[column]));
  const rows = table.map((row) => ({ naming: row.slice(0, width - 1), cell: row[width - 1] ?? "" }));
  const isBlank = ({ naming, cell }) => !cell && !naming.some(Boolean);
  const isSpare = (row) => row && isBlank(row) && (width > 1 || rows.length > d);
  while (isSpare(rows.at(-1))) rows.pop();
  while (isSpare(rows[0])) rows.shift();
  if (!rows.length) return null;
  const isNumbered = ({ naming }) => NUMERAL.test(naming.at(-1) ?? "");
  const [first, ...rest] = rows;
  const isCorner = !first.naming.some(Boolean) || (!isNumbered(first) && rest.every(isNumbered));
  if (!isValue(first.cell) || (width > 1 && rest.length && isCorner)) rows.shift();
  while (isSpare(rows.at(-1))) rows.pop();
  const cells = rows.map((row) => row.cell);
  if (!cells.some(Boolean) || !cells.every(isValue) || (width > 2 && rows.some(isNumbered))) return null;
  return { cells, names: width > 1 ? rows.map((row) => row.naming.join(" ")) : undefined };
}

/** Whether these could name dimensions: words, or numbers that rise or fall as an axis does. */
function couldName(names) {
  if (names.length < 2 || !names.every(Boolean)) return false;
  const places = names.map(keyOf).filter((key) => isNumber(key));
  const steps = places.slice(1).map((place, at) => Math.sign(place - places[at]));
  const drift = steps.reduce((sum, step) => sum + step, 0);
  return places.length < names.length ? !places.length : Math.abs(drift) >= 0.9 * steps.length;
}

function whyNot(rows) {
  const inner = rows.slice(rows.length > 1 ? 1 : 0).flatMap((row) => row.slice(row.length > 1 ? 1 : 0));
  const word = inner.find((cell) => !isValue(cell));
  if (word) return `“${word.slice(0, 40)}” is not a number. Correct it, or leave its cell empty.`;
  if (!rows.flat().some((cell) => NUMERAL.test(cell))) return "The text holds no numbers.";
  const size = `${count(rows.length, "row")} of ${count(rows[0].length, "cell")}`;
  return `The text has ${size}, which is more than one vector. Paste one row or column, or give them as a file.`;
}
