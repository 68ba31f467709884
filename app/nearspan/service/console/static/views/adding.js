// Adding a dataset from a file, or replacing one.

import { requests, send } from "../core/api.js";
import { action, button, card, enable, fill, h, latest, note, problem, segments } from "../core/dom.js";
import { sentenceCase, sizeOf } from "../core/text.js";
import { fileChooser, uploadProgress } from "../parts/chooser.js";
import { codeButton } from "../parts/code.js";
import { MOST_DRAWN, readingFacts, samplePlot, sampleTable } from "../parts/sample.js";
import { readingFor, rememberWork, WORK, workOn } from "../parts/work.js";

const MOST_LISTED = 5;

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

/** The dataset that an earlier file of this name became. The first release kept only how it was read. */
function earlierUpload(datasets, file) {
  const isIts = (each) => (each.file_name ? each.file_name === file.name : each.reading && each.name === nameFor(file));
  return datasets.filter(isIts).sort((a, b) => new Date(b.created_at) - new Date(a.created_at))[0];
}

/** `datasets` are those listed so far. */
export function addingView(signal, datasets) {
  const [result, status, origin, aboutWork] = [h(".stack.outlet"), h(""), h(""), h("span.hint")];
  const name = h("input", { type: "text", spellcheck: false });
  const chosenName = () => name.value.trim() || nameFor(chooser.file());
  const request = (replace) => requests.upload(chosenName(), chooser.fields(), replace);
  const keepButton = button(".primary", "Keep this dataset", action(status, keep));
  let previewing;

  function onNewFile(file) {
    const earlier = earlierUpload(datasets, file);
    name.value = earlier?.name ?? nameFor(file);
    fill(
      origin,
      earlier && note(`The dataset “${earlier.name}” came from a file of this name, so its options are set.`),
    );
    if (!earlier) return readingFor(work.value(), file);
    if (work.value() === "general") work.set(workOn(earlier.name));
    describeWork();
    return earlier.read_options ?? { layout: earlier.reading.layout };
  }

  function describeWork() {
    aboutWork.textContent = WORK[work.value()].about;
  }

  function changeWork() {
    describeWork();
    if (!chooser.file()) return;
    const reading = readingFor(work.value(), chooser.file());
    if (!Object.keys(reading).length) return;
    chooser.adjust({ categories: undefined, drop_missing: undefined, ...reading });
    previewing = preview();
  }

  /** Gives the reading, unless the file is refused. */
  const preview = latest(signal, result, async (signal) => {
    element.classList.add("split");
    keeping.hidden = false;
    enable(keepButton, true); // a click waits for the reading
    fill(status);
    try {
      const rows = await chooser.preview("points", MOST_DRAWN, {
        signal,
        onUpload: uploadProgress(result, "Reading it…"),
      });
      fill(result, previewCards(rows));
      return rows.reading;
    } catch (error) {
      signal.throwIfAborted();
      enable(keepButton, false);
      fill(result, problem(error));
      result.append((await chooser.firstRows(error, signal)) || "");
    }
  });

  async function keep(replace) {
    const reading = await previewing;
    if (!reading) return;
    try {
      const dataset = await send(request(replace), { signal, onUpload: uploadProgress(status, "Storing it…") });
      rememberWork(dataset.name, work.value());
      location.hash = `#/${dataset.name}`;
    } catch (error) {
      if (error.code !== "dataset_exists") throw error;
      const old = await send(requests.dataset(chosenName()), { signal });
      const isTurned = old.n === reading.d && old.d === reading.n && old.n !== old.d;
      const message = [
        `The dataset “${old.name}” exists, with ${sizeOf(old)}. This file has ${sizeOf(reading)}.`,
        isTurned ? "That is the other way round, so check the `layout`." : "",
        "Choose a new name, or replace that dataset for good.",
      ].join(" ");
      const replacer = button(
        ".danger",
        "Replace it",
        action(status, () => chosenName() === old.name && keep(true)),
      );
      fill(status, problem({ message }, replacer));
    }
  }

  name.oninput = () => fill(status);
  name.onkeydown = (event) => event.key === "Enter" && keepButton.click();
  const kinds = Object.fromEntries(Object.keys(WORK).map((kind) => [kind, sentenceCase(kind)]));
  const work = segments("Starting point", kinds, "general", changeWork);
  const chooser = fileChooser("Add a file of points", () => (previewing = preview()), onNewFile);
  const keeping = h(
    ".stack.ruled",
    { hidden: true },
    h("label.field", h("span.name", "Dataset name"), name),
    h(".actions", keepButton, codeButton(request)),
    status,
  );
  const starting = h(".field.work", work.element, aboutWork);
  const element = h(".adding", h(".card.stack", starting, chooser.zone, origin, chooser.options, keeping), result);
  describeWork();
  return element;
}

function previewCards(rows) {
  const { n } = rows.reading;
  const listed = `${MOST_LISTED} of the ${n.toLocaleString("en")} points, evenly spread from the first to the last`;
  return [
    card("How it was read", h("span.hint", "Nothing is kept yet"), readingFacts(rows.reading, "point")),
    card(
      rows.indices.length < n ? "A sample of the points" : "The points",
      null,
      samplePlot(rows, n),
      n > MOST_LISTED && h("p.hint.caption", listed),
      sampleTable(rows, MOST_LISTED),
    ),
  ];
}
