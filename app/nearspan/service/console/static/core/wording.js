// The server's messages name options as the API does. Here they get the names of their controls.

import { sentenceCase } from "./text.js";

const MENTION = /(?<![\w'.-])`?([a-z][a-z_]*)(?:=(\w+(?:[.-]\w+)*))?`?(?![\w']|\.\w)/g;
const VALUES = { true: "yes", false: "no" };
const compounds = new Set();

/** A name with an underscore can be nothing but the option, so it is known wherever it stands. */
export const learnOptions = (names) => names.forEach((name) => name.includes("_") && compounds.add(name));

export const labelOf = (name) => (name.length > 2 ? sentenceCase(name).replace("rmse", "RMSE") : name);

export const valueText = (value) => VALUES[value] ?? value;

export const optionsIn = (text) =>
  [...text.matchAll(MENTION)].map(([, name]) => name).filter((name) => compounds.has(name));

/** `named` are the options that the text is known to mention. Those between backticks always count. */
export function spell(text, named = []) {
  return text.replace(MENTION, (whole, name, value) => {
    if (!compounds.has(name) && !named.includes(name) && !whole.startsWith("`")) return whole;
    if (value) return `“${labelOf(name)}: ${valueText(value)}”`;
    return name.length > 1 ? `“${labelOf(name)}”` : name;
  });
}

/** An error about one control. */
export const refusal = (name, rest) => Object.assign(new Error(`${name} ${rest}`), { options: [name] });
