// The Points tab: a dataset's points a page at a time, drawn and listed.

import { requests, send } from "../core/api.js";
import { action, button, card, confirmed, fill, h, latest } from "../core/dom.js";
import { count } from "../core/text.js";
import { codeButton } from "../parts/code.js";
import { searchFor, searchHint } from "../parts/picker.js";
import { readingFacts, samplePlot, sampleTable } from "../parts/sample.js";

const PAGE = 20;

export function pointsTab({ dataset, signal }) {
  const [outlet, errors] = [h(".stack.outlet"), h("")];
  const search = h("input", {
    type: "search",
    placeholder: searchHint(dataset),
    "aria-label": "Search",
    oninput: () => show(0),
  });

  const show = latest(signal, outlet, async (signal, start) => {
    const query = { ...searchFor(dataset, search.value.trim(), PAGE), cursor: start || undefined };
    const page = await send(requests.points(dataset.name, query), { signal });
    if (!page.indices.length) return fill(outlet, h("p.empty", "No point has such a label."));
    const rows = { ...page, values: page.points };
    const previous = button("", "Previous", () => show(Math.max(start - PAGE, 0)), { disabled: !start });
    const next = button("", "Next", () => show(Number(page.next)), { disabled: !page.next });
    fill(outlet, samplePlot(rows, dataset.n), h(".actions.end", previous, next), sampleTable(rows));
  });

  async function remove() {
    const text = `Its ${count(dataset.n, "point")} and its indexes will be gone for good.`;
    if (!(await confirmed(`Delete ${dataset.name}?`, text, "Delete"))) return;
    await send(requests.deleteDataset(dataset.name));
    location.hash = "#/";
  }

  show(0);
  const download = requests.allPoints(dataset.name);
  const tools = h(
    ".actions",
    search,
    button(
      "",
      "Download npz",
      action(errors, () => send(download)),
    ),
    codeButton(() => download),
    button(".quiet", "Delete dataset", action(errors, remove)),
  );
  return h(
    ".stack",
    card("Points", tools, errors, outlet),
    dataset.reading && card("How the file was read", null, readingFacts(dataset.reading, "point")),
  );
}
