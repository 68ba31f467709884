// The API key, which is kept for this tab only.

import { dialog, h, problem } from "./dom.js";

const NAME = "nearspan-key";
const forget = document.getElementById("forget-key");
let asking = null;

export const storedKey = () => sessionStorage.getItem(NAME);

forget.hidden = storedKey() === null;
forget.onclick = () => {
  sessionStorage.removeItem(NAME);
  location.reload();
};

/** Resolves once a key has been given. Requests that were refused together share one prompt. */
export function askForKey(wasWrong) {
  asking ??= new Promise((resolve, reject) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off" });
    const prompt = dialog(
      "This server needs a key",
      h(
        "form.stack",
        { method: "dialog" },
        h("p.muted", "Give its NEARSPAN_API_KEY, or its read-only key. It is kept until you close this tab."),
        wasWrong && problem({ message: "The server did not accept that key." }),
        h("label.field", h("span.name", "API key"), input),
        h(".actions.end", h("button.primary", { value: "given" }, "Continue")),
      ),
    );
    prompt.addEventListener("close", () => {
      asking = null;
      if (prompt.returnValue !== "given")
        return reject(Object.assign(new Error("This server needs an API key."), { code: "unauthorized" }));
      sessionStorage.setItem(NAME, input.value.trim());
      forget.hidden = false;
      resolve();
    });
  });
  return asking;
}
