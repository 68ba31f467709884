// The Batches tab: starting a batch, and the dataset's batches so far.

import { requests, send } from "../core/api.js";
import { action, button, card, fill, h, latest, problem } from "../core/dom.js";
import { batchRow } from "../parts/batch.js";
import { fileChooser, MOST_RESENT, uploadProgress } from "../parts/chooser.js";
import { codeButton } from "../parts/code.js";
import { fieldsOf, formOf } from "../parts/fields.js";
import { readingFacts } from "../parts/sample.js";
import { likeThePoints } from "../parts/vector.js";

export function batchesTab(context) {
  const { dataset, signal } = context;
  const [reading, status, rest, jobs] = [h(".stack"), h(""), h(""), h("ul.jobs")];

  const preview = latest(signal, reading, async (signal) => {
    fill(status);
    if (chooser.fields().file.size > MOST_RESENT) return fill(reading); // it is checked as its batch starts
    try {
      const rows = await chooser.preview("vectors", 0, { signal, onUpload: uploadProgress(reading, "Reading it…") });
      fill(reading, card("How the file is read", null, readingFacts(rows.reading, "vector")));
    } catch (error) {
      signal.throwIfAborted();
      fill(reading, problem(error));
      reading.append((await chooser.firstRows(error, signal)) || "");
    }
  });
  const chooser = fileChooser("A file of vectors", preview, () => likeThePoints(dataset));
  const question = context.question.forTab(["top", "by_size", "reconstruct"], {}, () => fill(status));
  const select = { ...fieldsOf("QueryOptions").k, description: fieldsOf("Job").select.description, required: false };
  const firstPass = formOf({ select }, () => fill(status));
  const request = async () =>
    requests.batch(dataset.name, {
      ...chooser.fields(),
      family: context.question.family(),
      options: JSON.stringify({ ...(await question.options()), ...firstPass.values() }),
    });

  async function start() {
    const highlight = (named) => [chooser, question, firstPass].forEach((part) => part.highlight(named));
    highlight();
    try {
      const batch = await request();
      context.checkVersion((await send(requests.dataset(dataset.name), { signal })).version);
      const job = await send(batch, { signal, onUpload: uploadProgress(status, "Checking it…") });
      const row = batchRow(job, context, true);
      fill(status);
      jobs.children.namedItem(row.id)?.remove();
      jobs.prepend(row);
      row.focus({ preventScroll: true });
      row.scrollIntoView({ block: "nearest" });
    } catch (error) {
      highlight(error.options);
      throw error;
    }
  }

  const list = latest(signal, rest, async (listing, cursor) => {
    const query = { dataset: dataset.name, kind: "batch", since: dataset.first_created_at, cursor };
    const page = await send(requests.jobs(query), { signal: listing });
    const fresh = page.items.filter((job) => !jobs.children.namedItem(job.id));
    jobs.append(...fresh.map((job) => batchRow(job, context)));
    fill(rest, page.next && button("", "Show older", () => list(page.next)));
  });

  list();
  const starter = h(
    ".stack.ruled",
    firstPass.elementsBut(),
    h(".actions", button(".primary", "Start the batch", action(status, start)), codeButton(request)),
    status,
  );
  const empty = h("p.empty", "No batches yet. A batch fits every vector of a file, however many.");
  const element = h(
    ".split",
    h(
      ".stack",
      card("Vectors", null, h(".stack", chooser.zone, chooser.options)),
      card("Question", null, h(".stack", question.element, starter)),
    ),
    h(".stack", reading, card("Batches", null, jobs, empty, rest)),
  );
  return { element, enter: question.enter };
}
