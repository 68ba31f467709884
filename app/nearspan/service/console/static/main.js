// The console's start, and its addresses: #/ lists the datasets, and #/NAME/TAB shows one.

import { requests, send } from "./core/api.js";
import { button, fill, h, latest, note, pause, problem } from "./core/dom.js";
import { loadSchemas } from "./parts/fields.js";
import { datasetView } from "./views/dataset.js";
import { homeView } from "./views/home.js";

const main = document.querySelector("main");
let current = null;

const address = () => location.hash.split("/").slice(1);

// A view's signal is aborted when the next one opens, which ends its requests.
const open = latest(new AbortController().signal, main, async (signal, notice) => {
  const [name = ""] = address();
  current = null;
  document.title = name ? `${name} · nearspan` : "nearspan";
  try {
    await loadSchemas();
    current = { name, ...(await (name ? datasetView(signal, name, open) : homeView(signal))) };
    current.show?.(address()[1]);
    fill(main, notice && note(notice), current.element);
  } catch (error) {
    if (signal.aborted) return;
    fill(
      main,
      problem(
        error,
        h(
          ".actions",
          button("", "Try again", () => open()),
          name && h("a", { href: "#/" }, "All datasets"),
        ),
      ),
    );
  }
});

async function waitUntilReady() {
  const banner = document.getElementById("starting");
  do {
    const error = await send(requests.readiness()).catch((error) => error);
    banner.hidden = error.code !== "not_ready";
    banner.textContent = error.message ?? "";
  } while (!banner.hidden && (await pause(1), true));
}

window.onhashchange = () => {
  const [name, tab] = address();
  if (name && current?.name === name) current.show(tab);
  else open();
};
// A file dropped beside its target would replace the page.
window.ondragover = window.ondrop = (event) => !event.dataTransfer.types.includes("Files");

open();
waitUntilReady();
