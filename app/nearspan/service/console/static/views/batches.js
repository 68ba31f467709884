// The Batches tab: starting a batch, following it and downloading its result.

import { requests, send } from "../core/api.js";
import { action, button, card, confirmed, fill, h, latest, problem } from "../core/dom.js";
import { count, duration } from "../core/text.js";
import { fileChooser, uploadProgress } from "../parts/chooser.js";
import { codeButton } from "../parts/code.js";
import { fieldsOf, formOf } from "../parts/fields.js";
import { badge, follow, isFinished, jobProgress } from "../parts/jobs.js";
import { questionForm } from "../parts/question.js";
import { readingFacts } from "../parts/sample.js";
import { likeThePoints } from "../parts/vector.js";

const FORMATS = { csv: "CSV", parquet: "Parquet", npz: "npz" };
const MOST_PREVIEWED = 50e6; // bytes. A larger file is sent only once, and checked as its batch starts.

export function batchesTab(context) {
  const { dataset, signal } = context;
  const [reading, status, rest, jobs] = [h(".stack.tight"), h(""), h(""), h("ul.jobs")];

  const preview = latest(signal, reading, async (signal) => {
    fill(status);
    if (chooser.fields().file.size > MOST_PREVIEWED) return fill(reading);
    const rows = await chooser.preview("vectors", 0, { signal, onUpload: uploadProgress(reading, "Reading it…") });
    fill(reading, readingFacts(rows.reading, "vector"));
  });
  const chooser = fileChooser("A file of vectors", preview, { layout: likeThePoints(dataset) });
  const question = questionForm(context, () => fill(status));
  const select = { ...fieldsOf("Job").select, minimum: 1 };
  const firstPass = formOf({ select }, () => fill(status));
  const request = () =>
    requests.batch(dataset.name, {
      ...chooser.fields(),
      family: question.family(),
      options: JSON.stringify({ ...question.options(), ...firstPass.values() }),
    });

  async function start() {
    const highlight = (message) => [chooser, question, firstPass].forEach((part) => part.highlight(message));
    highlight();
    const job = await send(request(), { signal, onUpload: uploadProgress(status, "Checking it…") }).catch((error) => {
      highlight(error.message);
      throw error;
    });
    fill(status);
    jobs.prepend(jobRow(job, signal));
  }

  const list = latest(signal, rest, async (listing, cursor) => {
    const page = await send(requests.jobs(dataset.name, cursor), { signal: listing });
    const fresh = page.items.filter((job) => job.kind === "batch" && !jobs.children.namedItem(job.id));
    jobs.append(...fresh.map((job) => jobRow(job, signal)));
    fill(rest, page.next && button("", "Show older", () => list(page.next)));
  });

  list();
  const starter = h(
    ".stack.ruled",
    h(".actions", button(".primary", "Start the batch", action(status, start)), codeButton(request)),
    status,
  );
  return h(
    ".split",
    h(
      ".stack",
      card("Vectors", null, h(".stack", chooser.zone, reading, chooser.options)),
      card("Question", null, h(".stack", question.element, firstPass.elementsBut(), starter)),
    ),
    card(
      "Batches",
      null,
      jobs,
      h("p.empty", "No batches yet. A batch fits every vector of a file, however many."),
      rest,
    ),
  );
}

function jobRow(first, signal) {
  const [row, errors] = [h("li", { id: first.id }), h("")];

  async function remove(job) {
    if (!(await confirmed("Delete this batch?", "Its result will be gone for good.", "Delete"))) return;
    await send(requests.deleteJob(job.id));
    row.remove();
  }

  function actions(job) {
    if (!isFinished(job)) {
      const cancel = requests.cancelJob(job.id);
      return [
        button(
          "",
          "Cancel",
          action(errors, () => send(cancel)),
        ),
        codeButton(() => ({ Follow: requests.job(job.id, 60), Cancel: cancel })),
      ];
    }
    const results = job.error
      ? []
      : Object.entries(FORMATS).map(([format, name]) => [name, requests.result(job, format)]);
    return [
      results.map(([name, request]) =>
        button(
          ".download",
          name,
          action(errors, () => send(request)),
          { "aria-label": `Download ${name}` },
        ),
      ),
      results.length > 0 && codeButton(() => Object.fromEntries(results)),
      button(
        ".quiet",
        "Delete",
        action(errors, () => remove(job)),
      ),
    ];
  }

  function show(job) {
    const facts = [
      `${job.family}, k = ${job.options.k}`,
      job.selection && `${count(job.selection.indices.length, "point")} selected (${job.selection.status})`,
      job.reading && count(job.reading.n, "vector"),
      job.status === "succeeded" &&
        job.started_at &&
        `took ${duration(new Date(job.finished_at) - new Date(job.started_at))}`,
      new Date(job.created_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" }),
    ];
    const title = h(
      ".grow",
      h(".actions", h("strong.label", job.file_name), badge(job.status)),
      h("p.hint", facts.filter(Boolean).join(" · ")),
    );
    const progress = h("", !isFinished(job) && jobProgress(job));
    const lines = new Set([job.reading, job, job.selection].flatMap((each) => each?.notes ?? []));
    const notes = [...lines].map((note) => h("p.note", note));
    fill(
      row,
      h(".actions", title, h(".actions", actions(job))),
      progress,
      job.status === "failed" && problem(job.error),
      notes,
      errors,
    );
    if (isFinished(job)) return;
    follow(job.id, progress, signal).then(show, (error) => fill(errors, problem(error)));
  }

  show(first);
  return row;
}
