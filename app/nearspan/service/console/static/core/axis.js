// A dataset's dimensions as a plot's horizontal axis.

import { isNumber, number } from "./text.js";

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
    nameAt: (at) => (places[at] < 0 ? "" : (names?.[places[at]] ?? `Dimension ${at}`)),
  };
}

/** A vector in the order of the points' dimensions. The server has accepted the match, so the nearest name is it. */
export function aligned(values, given, wanted) {
  if (!given || !wanted) return values;
  if (given.length === wanted.length && given.every((name, place) => name === wanted[place])) return values;
  const places = new Map(given.map((name, place) => [name.trim(), place]));
  const numbers = given.map((name) => (isNumber(name.trim()) ? Number(name) : Infinity));
  const nearest = (target) =>
    numbers.reduce((best, value, at) => (Math.abs(value - target) < Math.abs(numbers[best] - target) ? at : best), 0);
  return wanted.map((name) => values[places.get(name.trim()) ?? nearest(Number(name))]);
}
