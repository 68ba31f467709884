// Building the page. Strings become text nodes here, and nothing in the console parses HTML.

import { spell } from "./wording.js";

/** An element from "tag.class.class", an optional object of properties, and children. Empty children are left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const { style, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

let serial = 0;
export const uniqueId = () => `id-${++serial}`;

export const button = (spec, text, onclick, more = {}) =>
  h(
    `button${spec}`,
    { type: "button", onclick: (event) => isEnabled(event.currentTarget) && onclick?.(event), ...more },
    text,
  );

export const problem = (error, ...actions) =>
  h(".problem", { role: "alert" }, h("p", spell(error.message, error.options)), actions);

export const note = (...texts) =>
  texts.length > 0 &&
  h(
    ".note",
    texts.map((text) => h("p", spell(text))),
  );

/** Unlike `disabled`, this leaves a button with the focus. */
export const enable = (element, enabled) => element.setAttribute("aria-disabled", !enabled);
const isEnabled = (element) => element.getAttribute("aria-disabled") !== "true";

export function card(title, aside, ...children) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), aside), children);
}

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(".scroll", h("table", head, h("tbody", rows)));
}

/** A row of radio buttons. `choices` maps each value to its text. */
export function segments(label, choices, initial, onchange) {
  const name = uniqueId();
  const inputs = Object.keys(choices).map((value) =>
    h("input", { type: "radio", name, value, checked: value === initial, onchange: () => onchange(value) }),
  );
  const labels = inputs.map((input) => h("label", input, h("span", choices[input.value])));
  return {
    element: h(".segments", { role: "radiogroup", "aria-label": label }, labels),
    value: () => inputs.find((input) => input.checked).value,
    set: (value) => inputs.forEach((input) => (input.checked = input.value === value)),
  };
}

export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", title), children);
  document.body.append(element);
  element.showModal();
  return element;
}

export function confirmed(title, text, verb) {
  return new Promise((resolve) => {
    const yes = button(".danger", verb, () => element.close("yes"));
    const element = dialog(
      title,
      h("p", text),
      h(
        ".actions.end",
        button("", "Cancel", () => element.close()),
        yes,
      ),
    );
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}

/**
 * Wraps work so that each call aborts the one before. `work` gets a signal; its failure shows in `outlet`.
 * A call gives what its work returns, or undefined if that failed.
 */
export function latest(signal, outlet, work) {
  let running;
  signal.addEventListener("abort", () => running?.abort());
  return async (...args) => {
    running?.abort();
    const mine = (running = new AbortController());
    outlet.setAttribute("aria-busy", "true");
    try {
      return await work(mine.signal, ...args);
    } catch (error) {
      if (!mine.signal.aborted) fill(outlet, problem(error));
    } finally {
      if (running === mine) outlet.removeAttribute("aria-busy");
    }
  };
}

/** A click handler that passes over further clicks while it works. A failure shows in `outlet`. */
export function action(outlet, work) {
  return async ({ currentTarget: pressed }) => {
    if (pressed.hasAttribute("aria-busy")) return;
    pressed.setAttribute("aria-busy", "true");
    fill(outlet);
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") fill(outlet, problem(error));
    } finally {
      pressed.removeAttribute("aria-busy");
    }
  };
}

export async function pause(seconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  signal?.throwIfAborted();
}
