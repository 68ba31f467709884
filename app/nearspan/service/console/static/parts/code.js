// The button and dialog that show a request as curl or Python.

import { button, dialog, fill, h, problem, segments } from "../core/dom.js";
import { storedKey } from "../core/key.js";
import { asCurl, asPython } from "../core/snippets.js";

const WRITERS = { curl: asCurl, python: asPython };
let language = "curl";

/** `describe()` gives the request as it stands, or several by name. */
export function codeButton(describe, text = "Copy request") {
  return button(".quiet.code", text, async () => {
    const close = button("", "Close", () => element.close());
    const body = h(".stack");
    const element = dialog("The request as code", body);
    element.classList.add("wide");
    try {
      const given = await describe();
      fill(body, listing(given.method ? { request: given } : given, close));
    } catch (error) {
      fill(body, problem(error), h(".actions.end", close));
    }
  });
}

function listing(named, close) {
  const text = h("pre", { tabIndex: 0 });
  const note = h("span.muted.grow", { role: "status" });
  const names = Object.keys(named);
  const which = h(
    "select",
    { "aria-label": "Request", onchange: show },
    names.map((name) => h("option", name)),
  );
  const languages = segments("Language", { curl: "curl", python: "Python" }, language, show);

  function show() {
    const request = named[which.value];
    language = languages.value();
    text.textContent = WRITERS[language](request, storedKey() !== null);
    const hints = [request.form && "Run it in the file’s folder.", storedKey() && "Set NEARSPAN_API_KEY first."];
    note.textContent = hints.filter(Boolean).join(" ");
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(text.textContent);
      note.textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(text); // browsers offer the clipboard to https and localhost only
      note.textContent = "Selected. Press Ctrl+C or ⌘C.";
    }
  }

  show();
  return [
    h(".actions", languages.element, names.length > 1 && which),
    text,
    h(".actions", note, close, button(".primary", "Copy", copy)),
  ];
}
