// The first page: the datasets, and adding one from a file.

import { requests, send } from "../core/api.js";
import { action, button, card, fill, h, latest, problem } from "../core/dom.js";
import { count } from "../core/text.js";
import { fileChooser, uploadProgress } from "../parts/chooser.js";
import { codeButton } from "../parts/code.js";
import { badge } from "../parts/jobs.js";
import { MOST_DRAWN, readingFacts, samplePlot, sampleTable } from "../parts/sample.js";

export async function homeView(signal) {
  const list = await datasetList(signal);
  const about = "Find the few points whose combination is nearest to a vector, with proof.";
  return {
    element: h(".stack.loose", h(".heading", h("h1", "Datasets"), h("p.muted", about)), newDataset(signal), list),
  };
}

async function datasetList(signal) {
  const [tiles, rest, errors] = [h(".tiles"), h(""), h("")];

  async function load(cursor) {
    const page = await send(requests.datasets(cursor), { signal });
    tiles.append(...page.items.map(tile));
    fill(
      rest,
      page.next &&
        button(
          "",
          "Show more",
          action(errors, () => load(page.next)),
        ),
    );
  }

  await load();
  return h(
    ".stack",
    tiles.children.length ? tiles : h("p.empty", "There are no datasets yet. Add a file of points to begin."),
    errors,
    rest,
  );
}

function tile({ name, n, d, status, indexes, created_at }) {
  const added = new Date(created_at).toLocaleDateString("en", { dateStyle: "medium" });
  return h(
    "a.card.tile",
    { href: `#/${name}` },
    h("header", h("h2.label", name), badge(status)),
    h("p", `${count(n, "point")} × ${count(d, "dimension")}`),
    h("p.hint", `${indexes[0].kind} index · added ${added}`),
  );
}

function nameFor(file) {
  const stem = file.name
    .replace(/\.[^.]*$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return (
    stem
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[^a-z\d]+|-+$/gi, "")
      .slice(0, 100) || "points"
  );
}

function newDataset(signal) {
  let named; // the file that the name was suggested for
  const [result, status] = [h(".stack.outlet"), h("")];
  const name = h("input", { type: "text", spellcheck: false });
  const request = (replace) => requests.upload(name.value.trim() || nameFor(named), chooser.fields(), replace);
  const keepButton = button(".primary", "Keep this dataset", action(status, keep));

  const preview = latest(signal, result, async (signal) => {
    element.classList.add("split");
    keeping.hidden = true;
    fill(status);
    const { file } = chooser.fields();
    if (file !== named) name.value = nameFor((named = file));
    const rows = await chooser.preview("points", MOST_DRAWN, {
      signal,
      onUpload: uploadProgress(result, "Reading it…"),
    });
    fill(
      result,
      card("How it was read", h("span.hint", "Nothing is kept yet"), readingFacts(rows.reading, "point")),
      card(
        rows.indices.length < rows.reading.n ? "A sample of the points" : "The points",
        null,
        samplePlot(rows, rows.reading.n),
        sampleTable(rows, 5),
      ),
    );
    keeping.hidden = false;
  });

  async function keep(replace) {
    try {
      const dataset = await send(request(replace), { signal, onUpload: uploadProgress(status, "Storing it…") });
      location.hash = `#/${dataset.name}`;
    } catch (error) {
      if (error.code !== "dataset_exists") throw error;
      const taken = name.value;
      const message = "Another dataset has this name. Choose a new name, or replace that dataset for good.";
      fill(
        status,
        problem(
          { message },
          button(
            ".danger",
            "Replace it",
            action(status, () => name.value === taken && keep(true)),
          ),
        ),
      );
    }
  }

  name.oninput = () => fill(status);
  name.onkeydown = (event) => event.key === "Enter" && keepButton.click();
  const chooser = fileChooser("Add a file of points", preview);
  const keeping = h(
    ".stack.ruled",
    { hidden: true },
    h("label.field", h("span.name", "Dataset name"), name),
    h(".actions", keepButton, codeButton(request)),
    status,
  );
  const element = h(".adding", h(".card.stack", chooser.zone, chooser.options, keeping), result);
  return element;
}
