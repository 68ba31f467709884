// The Points tab: a dataset's points a page at a time, drawn and listed.

import { requests, send } from "../core/api.js";
import { action, button, card, confirmed, enable, fill, h, latest } from "../core/dom.js";
import { count } from "../core/text.js";
import { codeButton } from "../parts/code.js";
import { searchFor, searchHint } from "../parts/picker.js";
import { readingFacts, samplePlot, sampleTable } from "../parts/sample.js";

const PAGE = 20;

export function pointsTab({ dataset, signal, checkVersion }) {
  const [chart, outlet, errors] = [h(""), h(".stack.outlet"), h("")];
  const hues = new Map();
  let [start, following] = [0, null];
  const search = h("input", {
    type: "search",
    placeholder: searchHint(dataset),
    "aria-label": "Search",
    oninput: () => show(0),
  });
  const previous = button("", "Previous", () => show(Math.max(start - PAGE, 0)));
  const next = button("", "Next", () => show(following));

  const show = latest(signal, outlet, async (signal, cursor) => {
    const query = { ...searchFor(dataset, search.value.trim(), PAGE), cursor: cursor || undefined };
    const page = await send(requests.points(dataset.name, query), { signal });
    checkVersion(page.dataset_version);
    const rows = page.indices.length > 0 && { ...page, values: page.points };
    [start, following] = [cursor, Number(page.next)];
    enable(previous, start > 0);
    enable(next, following > 0);
    fill(chart, rows && samplePlot(rows, dataset.n, hues));
    fill(outlet, rows ? sampleTable(rows) : h("p.empty", "No point has such a label."));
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
  const element = h(
    ".stack",
    card("Points", tools, h(".stack", errors, chart, h(".actions.end", previous, next), outlet)),
    dataset.reading && card("How the file was read", null, readingFacts(dataset.reading, "point")),
  );
  return { element };
}
