// A dataset's dimensions as a plot's horizontal axis.

import { dimensionName, isNumber, number } from "./text.js";

const MOST_BARS = 300;
const GAP = 6; // a step this many times those beside it is a break, as where water bands were cut out

/**
 * `x` rises. `arrange(values)` puts a vector in that order, with null in each break.
 * Numeric names are a scale, other names are channels, and dimensions without names are counted.
 */
export function axisOf(given, d) {
  const names = new Set(given).size > d / 2 ? given : null; // names that mostly repeat tell nothing apart
  let places = Array.from({ length: d }, (_, place) => place);
  let x = places;
  const scale = Boolean(names?.every(isNumber)) && new Set(names.map(Number)).size === d;
  if (scale) {
    const order = places.toSorted((a, b) => names[a] - names[b]);
    const step = (at) => names[order[at]] - names[order[at - 1]];
    [x, places] = [[], []];
    order.forEach((place, at) => {
      if (step(at) > GAP * Math.max(step(at - 1), step(at + 1))) {
        x.push(names[place] - step(at) / 2);
        places.push(-1);
      }
      x.push(Number(names[place]));
      places.push(place);
    });
  }
  return {
    x,
    whole: !scale,
    channels: Boolean(names) && !scale && d <= MOST_BARS,
    arrange: (values) => places.map((place) => values[place] ?? null),
    tick: (value) => (names && !scale ? (names[value] ?? "") : number(value, 8).replaceAll(",", "")),
    nameAt: (at) => (places[at] < 0 ? "" : dimensionName(names?.[places[at]] ?? `Dimension ${at}`)),
  };
}

/**
 * A vector in the dimensions of its fit, for drawing. Names that differ are read as numbers and interpolated, in the
 * unit that covers them. A value that cannot be placed is null.
 */
export function aligned(values, given, wanted) {
  if (!given || !wanted) return values;
  if (given.length === wanted.length && given.every((name, place) => name === wanted[place])) return values;
  const places = new Map(given.map((name, place) => [name.trim(), place]));
  if (wanted.every((name) => places.has(name.trim()))) return wanted.map((name) => values[places.get(name.trim())]);
  const known = given.map((name, place) => [placeOf(name), values[place]]).filter(([x]) => !Number.isNaN(x));
  known.sort(([a], [b]) => a - b);
  const targets = wanted.map(placeOf);
  const covered = (factor) => targets.filter((x) => x * factor >= known[0]?.[0] && x * factor <= known.at(-1)[0]);
  const factor = [1, 1e3, 1e-3, 10, 0.1, 1e4, 1e-4].find((each) => 2 * covered(each).length >= targets.length);
  if (known.length < 2 || !factor) return wanted.map((name) => values[places.get(name.trim())] ?? null);
  return targets.map((x) => interpolated(known, x * factor));
}

const placeOf = (name) => Number(name.match(/^(?:X|.*\()?\s*([-+]?[\d.]+(?:e[-+]?\d+)?)[^\d]*$/)?.[1]);

function interpolated(known, x) {
  const after = known.findIndex(([place]) => place >= x);
  const [[x0, y0], [x1, y1]] = after < 0 ? known.slice(-2) : known.slice(Math.max(after, 1) - 1);
  const share = (x - x0) / (x1 - x0);
  if (!(Math.abs(share - 0.5) < 0.45)) return share > 0.5 ? y1 : y0;
  return y0 === null || y1 === null ? null : y0 + share * (y1 - y0);
}
