// A vector mixed from the dataset's own points, with noise.

import { button, fill, h } from "../core/dom.js";
import { count, number, pointName } from "../core/text.js";
import { fetchPoints, pointPicker, pointTag, removeButton } from "./picker.js";
import { isAffine } from "./question.js";

const SHARES = [[1], [0.6, 0.4], [0.5, 0.3, 0.2]];

const sum = (values) => values.reduce((total, value) => total + value, 0);
const weightOf = (part) => part.input.valueAsNumber || 0;
const gaussian = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());

/** Make the weights add up to 1, by those that nobody typed. They divide what is left in proportion to their shares. */
function balance(parts) {
  const free = parts.filter((part) => !part.isTyped);
  let left = 1 - sum(parts.filter((part) => part.isTyped).map(weightOf));
  let shares = sum(free.map((part) => part.share));
  for (const part of left > 0 ? free : []) {
    part.input.value = Number(((left * part.share) / shares).toPrecision(part === free.at(-1) ? 9 : 3));
    [left, shares] = [left - weightOf(part), shares - part.share];
  }
}

/** Why the question cannot give this mixture back, if it cannot. */
function warnings(weights, family, { k, origin }) {
  const [total, used] = [sum(weights), weights.filter(Boolean).length];
  const isShaded = origin && (family === "flat" || total < 1);
  return [
    isAffine(family) &&
      !isShaded &&
      Math.abs(total - 1) > 1e-6 &&
      `The mixture’s weights add up to ${number(total)}, and those of a ${family} fit to 1, so other points may fit it better.`,
    used > k && `The mixture has ${count(used, "point")}, and k is ${k}. Raise k to find them all.`,
  ].filter(Boolean);
}

export function mix(context, onchange) {
  const { n, d } = context.dataset;
  let parts = null; // to be drawn at random
  const grain = Array.from({ length: d }, gaussian); // kept, so that only what a person changes moves the answer
  const list = h(".parts");
  const noise = h("input", { type: "number", min: 0, step: "any", value: 1, oninput: onchange });
  const without = (point) => (parts ?? []).filter((each) => each.index !== point.index);
  const picker = pointPicker(context, "Add a point", (point) => {
    const others = without(point);
    change([...others, partOf(point, sum(others.map((part) => part.share)) / others.length || 1)]);
  });

  function hold(next) {
    parts = next;
    fill(
      list,
      parts.map((each) => each.row),
    );
  }

  /** Typed weights that leave nothing to share out become shares themselves. */
  function change(next) {
    const typed = next.filter((part) => part.isTyped);
    if (isAffine(context.question.family()) && (typed.length === next.length || sum(typed.map(weightOf)) >= 1)) {
      for (const part of typed.filter((each) => weightOf(each) > 0))
        [part.share, part.isTyped] = [weightOf(part), false];
    }
    hold(next);
    onchange();
  }

  function partOf(point, share) {
    const input = h("input", {
      type: "number",
      step: "any",
      value: Number(share.toPrecision(3)),
      "aria-label": `Weight of ${pointName(point)}`,
      oninput: () => ((part.isTyped = true), onchange()),
    });
    const remove = removeButton(point, () => (picker.input.focus(), change(without(point))));
    const part = { ...point, share, input, row: h(".part", input, h(".title", pointTag(point)), remove) };
    return part;
  }

  async function read(signal, options) {
    if (parts === null) {
      const indices = new Set();
      while (indices.size < Math.min(n, SHARES.length)) indices.add(Math.floor(Math.random() * n));
      const points = await fetchPoints(context, { indices: [...indices] }, signal);
      hold(points.map((point, place) => partOf(point, SHARES[points.length - 1][place])));
    }
    if (!parts.length) return null;
    const family = context.question.family();
    if (isAffine(family)) balance(parts);
    const weights = parts.map(weightOf);
    const clean = grain.map((_, at) => sum(parts.map((part, place) => weights[place] * part.values[at])));
    const spread = ((noise.valueAsNumber || 0) / 100) * Math.sqrt(sum(clean.map((value) => value ** 2)) / d);
    const least = options.loss === "counts" ? 0 : -Infinity;
    const noisy = (value, at) => Math.max(Number((value + spread * grain[at]).toPrecision(7)), least);
    return {
      mixed: new Map(parts.map((part, place) => [part.index, weights[place]])),
      values: spread ? clean.map(noisy) : clean,
      notes: warnings(weights, family, options),
    };
  }

  const shuffle = button("", "Shuffle", () => ((parts = null), onchange()));
  const tools = h(".actions", h("label.inline.grow", "Noise", noise, "%"), shuffle);
  return { read, element: h(".stack.tight", list, picker.element, tools) };
}
