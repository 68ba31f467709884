// Controls made from the API's OpenAPI document, so that each option is defined once, on the server.
// A control is { element, value(), set(value) }. Its value is undefined while the server's default applies.

import { requests, send } from "../core/api.js";
import { h, uniqueId } from "../core/dom.js";
import { plainNumbers, sentenceCase } from "../core/text.js";

let schemas;

export async function loadSchemas() {
  schemas ??= (await send(requests.schema())).components.schemas;
}

/** A model's fields, each with its alternatives merged: `type` is that of the first. */
export function fieldsOf(model) {
  const merged = ({ anyOf = [], ...field }) => ({
    ...anyOf[0],
    ...field,
    nullable: anyOf.some((each) => each.type === "null"),
  });
  return Object.fromEntries(Object.entries(schemas[model].properties).map(([name, field]) => [name, merged(field)]));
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
    /** Mark the controls that a server's message names, and take them out of a closed section. */
    highlight(message = "") {
      const words = new Set(message.match(/\w+/g));
      for (const [name, { element }] of shown()) {
        if (element.classList.toggle("named", words.has(name))) element.closest("details:not([open])")?.before(element);
      }
    },
  };
}

export function labelled(name, field, input, ...more) {
  const hint = field.description && h("span.hint", { id: uniqueId() }, field.description.replaceAll("`", ""));
  input.id = uniqueId();
  if (hint) input.setAttribute("aria-describedby", hint.id);
  const label = h("label.name", { htmlFor: input.id }, name.length > 2 ? sentenceCase(name) : name);
  return input.type === "checkbox" ? h(".field.check", input, label, hint) : h(".field.row", label, input, more, hint);
}

function makerFor(field) {
  if (field.type === "boolean" && !field.nullable) return checkbox;
  if (field.type === "boolean" || field.enum) return choice;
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
  const words = { undefined: "default", true: "yes", false: "no" };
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

function numeric(name, field, onchange) {
  const { minimum: min, maximum: max, default: placeholder } = field;
  const input = h("input", {
    type: "number",
    min,
    max,
    placeholder,
    step: field.type === "integer" ? 1 : "any",
    onchange,
  });
  const none = h("input", { type: "checkbox", onchange: () => ((input.disabled = none.checked), onchange()) });
  const offersNull = field.nullable && field.default !== undefined;
  return {
    element: labelled(name, field, input, offersNull && h("label.inline", none, "None (null)")),
    value() {
      if (none.checked) return null;
      if (input.validity.badInput) throw new Error(`${name} must be a number.`);
      return input.value === "" ? undefined : input.valueAsNumber;
    },
    set: (value) => (input.value = value ?? ""),
  };
}

function written(name, field, onchange) {
  const placeholder = field.items && (field.items.type === "number" ? "1, 1, 0, …" : "a, b, …");
  const input = h("input", { type: "text", placeholder, spellcheck: false, onchange });
  return {
    element: labelled(name, field, input),
    value() {
      if (input.value.trim() === "") return undefined;
      if (field.items?.type !== "number") return input.value; // the server splits a list of names
      const numbers = plainNumbers(input.value);
      if (!numbers) throw new Error(`${name} must be numbers separated by commas.`);
      return numbers;
    },
    set: (value) => (input.value = value ?? ""),
  };
}

/** Names between commas, sent as a list. */
export function nameList(name, field, onchange) {
  const text = written(name, field, onchange);
  const names = (value) => value.split(",").map((each) => each.trim());
  return { ...text, value: () => text.value() && names(text.value()).filter(Boolean) };
}
