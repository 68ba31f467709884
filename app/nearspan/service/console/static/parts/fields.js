// Controls made from the API's OpenAPI document, so that each option is defined once, on the server.
// A control is { element, value(), set(value) }. Its value is undefined while the server's default applies.

import { requests, send } from "../core/api.js";
import { h, uniqueId } from "../core/dom.js";
import { number, plainNumbers } from "../core/text.js";
import { labelOf, learnOptions, refusal, spell } from "../core/wording.js";

// In place of the descriptions that speak to a programmer.
const HINTS = {
  time_limit: "Seconds for each vector.",
  include: "Points that take one of the k places in every answer.",
  exclude: "Points that may not be used.",
  only: "The only points that may be used.",
  min_weight: "The least weight of a chosen point: one number, or one for each point.",
  max_weight: "The greatest weight of a point: one number, or one for each point.",
  dimension_weights: "How much each of the points’ dimensions counts. Zero drops a dimension.",
  ridge: "A penalty on the sum of the squared weights.",
  min_gain: "Take the fewest points whose distance is within this share of the best with k, such as 0.1.",
  ef: "The breadth of each neighbour search. More is slower and nearer.",
  select: "First select at most this many points for the whole file, and fit each vector by those.",
};

let schemas;

export async function loadSchemas() {
  schemas ??= (await send(requests.schema())).components.schemas;
  learnOptions(["QueryOptions", "Upload", "IndexRequest"].flatMap((model) => Object.keys(schemas[model].properties)));
}

/** A model's fields, each with its alternatives merged: `type` is that of the first. */
export function fieldsOf(model) {
  const { properties, required = [] } = schemas[model];
  const merged = (name, { anyOf = [], ...field }) => ({
    ...anyOf[0],
    ...field,
    description: HINTS[name] ?? field.description,
    required: required.includes(name),
    nullable: anyOf.some((each) => each.type === "null"),
    takesList: anyOf.some((each) => each.type === "array"),
  });
  return Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, merged(name, field)]));
}

/** Controls for `fields`. `special` maps a name to the maker of its control. */
export function formOf(fields, onchange, special = {}) {
  const controls = Object.fromEntries(
    Object.entries(fields).map(([name, field]) => [name, (special[name] ?? makerFor(field))(name, field, onchange)]),
  );
  const shown = () => Object.entries(controls).filter(([, control]) => !control.element.hidden);
  return {
    controls,
    elementsBut: (...names) =>
      Object.keys(controls).flatMap((name) => (names.includes(name) ? [] : controls[name].element)),
    values: () =>
      Object.fromEntries(
        shown()
          .map(([name, control]) => [name, control.value()])
          .filter(([, value]) => value !== undefined),
      ),
    /** The others return to their defaults. */
    set: (values) => Object.entries(controls).forEach(([name, control]) => control.set(values[name])),
    filledIn: () => shown().flatMap(([, control]) => (isFilledIn(control) ? control.element : [])),
    /** Mark the controls of these options, and bring them into view. */
    highlight(named = []) {
      for (const [name, { element }] of shown()) {
        if (element.classList.toggle("named", named.includes(name))) reveal(element);
      }
    },
  };
}

function isFilledIn(control) {
  try {
    return control.value() !== undefined;
  } catch {
    return true;
  }
}

/** Take a control out of a closed section, to the end of what stands before that. */
export function reveal(element) {
  element.closest("details:not([open])")?.previousElementSibling.append(element);
}

export function labelled(name, field, input, ...more) {
  const hint = field.description && h("span.hint", { id: uniqueId() }, spell(field.description));
  input.id = uniqueId();
  if (hint) input.setAttribute("aria-describedby", hint.id);
  const label = h("label.name", { htmlFor: input.id }, labelOf(name));
  return input.type === "checkbox" ? h(".field.check", input, label, hint) : h(".field.row", label, input, more, hint);
}

function makerFor(field) {
  if (field.type === "boolean" && !field.nullable) return checkbox;
  if (field.type === "boolean" || field.enum) return choice;
  if (field.type === "number" ? field.takesList : field.items?.type === "number") return numberList;
  return field.type === "integer" || field.type === "number" ? numeric : written;
}

function checkbox(name, field, onchange) {
  const input = h("input", { type: "checkbox", checked: field.default, onchange });
  return {
    element: labelled(name, field, input),
    value: () => (input.checked === field.default ? undefined : input.checked),
    set: (value) => (input.checked = value ?? field.default),
  };
}

function choice(name, field, onchange) {
  const values = [...(field.nullable ? [undefined] : []), ...(field.enum ?? [true, false])];
  const words = { undefined: "not set", true: "yes", false: "no" };
  const input = h(
    "select",
    { onchange },
    values.map((value) => h("option", words[value] ?? value)),
  );
  const set = (value) => (input.selectedIndex = Math.max(values.indexOf(value ?? field.default), 0));
  set();
  const value = () => (values[input.selectedIndex] === field.default ? undefined : values[input.selectedIndex]);
  return { element: labelled(name, field, input), value, set };
}

/** Refuse a number outside a field's range here, so that the message can give the whole range. */
function checkRange(name, value, { type, minimum = -Infinity, exclusiveMinimum = -Infinity, maximum = Infinity }) {
  const isWhole = type !== "integer" || Number.isInteger(value);
  if (isWhole && value >= minimum && value > exclusiveMinimum && value <= maximum) return value;
  const limits = [
    minimum > -Infinity && `at least ${number(minimum)}`,
    exclusiveMinimum > -Infinity && `above ${number(exclusiveMinimum)}`,
    (maximum < 1e9 || value > maximum) && `at most ${number(maximum)}`,
  ];
  const kind = type === "integer" ? "a whole number" : "a number";
  throw refusal(name, `must be ${[kind, limits.filter(Boolean).join(" and ")].filter(Boolean).join(", ")}.`);
}

function numeric(name, field, onchange) {
  const { minimum: min, maximum: max, default: placeholder } = field;
  const step = field.type === "integer" ? 1 : "any";
  const input = h("input", { type: "number", min, max, placeholder, step, oninput: onchange });
  const none = h("input", { type: "checkbox", onchange: () => ((input.disabled = none.checked), onchange()) });
  const offersNull = field.nullable && field.default !== undefined;
  return {
    element: labelled(name, field, input, offersNull && h("label.inline", none, "No limit")),
    value() {
      if (none.checked) return null;
      const isEmpty = input.value === "" && !input.validity.badInput;
      return isEmpty && !field.required ? undefined : checkRange(name, input.valueAsNumber, field);
    },
    set(value) {
      input.disabled = none.checked = offersNull && value === null;
      input.value = value ?? "";
    },
  };
}

function written(name, field, onchange, placeholder = field.items && "a, b, …") {
  const input = h("input", { type: "text", placeholder, spellcheck: false, oninput: onchange });
  return {
    element: labelled(name, field, input),
    value: () => (input.value.trim() === "" ? undefined : input.value), // the server splits a list of columns
    set: (value) => (input.value = value ?? ""),
  };
}

/** A list of numbers or, if the field takes that, one for all. A gap is allowed only there, where it sets no bound. */
function numberList(name, field, onchange) {
  const takesOne = field.type === "number";
  const text = written(name, field, onchange, takesOne ? "" : "1, 1, 0, …");

  function value() {
    if (text.value() === undefined) return undefined;
    const numbers = plainNumbers(text.value());
    if (!numbers || (!takesOne && numbers.includes(null))) throw refusal(name, "must be numbers, such as 0.5, 1, 2.");
    numbers.forEach((each) => each === null || checkRange(name, each, field.items ?? field));
    return takesOne && numbers.length === 1 ? numbers[0] : numbers;
  }

  return { ...text, value };
}

/** Names between commas, sent as a list. */
export function nameList(name, field, onchange) {
  const text = written(name, field, onchange);
  const names = (value) => value.split(",").map((each) => each.trim());
  return { ...text, value: () => text.value() && names(text.value()).filter(Boolean) };
}
