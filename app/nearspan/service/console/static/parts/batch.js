// One batch in a list: what it asked, how far it is, and its result.

import { requests, send } from "../core/api.js";
import { action, button, confirmed, fill, h, note, problem } from "../core/dom.js";
import { count, duration, pointName, some } from "../core/text.js";
import { labelOf, valueText } from "../core/wording.js";
import { codeButton } from "./code.js";
import { fieldsOf } from "./fields.js";
import { badge, follow, isFinished, jobProgress } from "./jobs.js";
import { mapsView } from "./maps.js";
import { fetchPoints, pointTag } from "./picker.js";
import { STATUS_WORDS } from "./verdict.js";

const RESULTS = {
  CSV: { format: "csv" },
  "Wide CSV": { format: "csv", wide: true },
  Parquet: { format: "parquet" },
  npz: { format: "npz" },
};
const POINT_LISTS = ["include", "exclude", "only"];
const MOST_NAMED = 6;

/** The maps of one that `isNew` are drawn unasked. */
export function batchRow(first, context, isNew = false) {
  const { signal } = context;
  const [title, tools, state, progress, ending, errors] = [
    h(".grow"),
    h(".actions"),
    h(".stack.tight"),
    h(""),
    h(".stack.tight"),
    h(""),
  ];
  const row = h(
    "li",
    { id: first.id, tabIndex: -1 },
    h(".actions", title, tools),
    askedFor(first, context),
    progress,
    state,
    ending,
    errors,
  );
  const press = (spec, text, work, more) => button(spec, text, action(errors, work), more);

  async function remove() {
    if (!(await confirmed("Delete this batch?", "Its result will be gone for good.", "Delete"))) return;
    await send(requests.deleteJob(first.id));
    row.remove();
  }

  /** What changes while it runs. The buttons stay as they are, so that no click is lost. */
  function update(job) {
    const facts = [
      job.reading && count(job.reading.n, "vector"),
      job.status === "succeeded" &&
        job.started_at &&
        `took ${duration(new Date(job.finished_at) - new Date(job.started_at))}`,
      new Date(job.created_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" }),
      job.dataset_version !== context.dataset.version && "on an earlier version of the points",
    ];
    const notes = new Set([job.reading, job, job.selection].flatMap((each) => each?.notes ?? []));
    fill(
      title,
      h(".actions", h("strong.label", job.file_name), stateOf(job)),
      h("p.hint", facts.filter(Boolean).join(" · ")),
    );
    fill(state, statusChips(job), job.selection && selected(job), note(...notes));
  }

  function selected(job) {
    const { indices, labels, status } = job.selection;
    const points = indices.map((index, at) => ({ index, label: labels?.[at] }));
    const { only } = context.question.controls;
    const canUse = isFinished(job) && job.dataset_version === context.dataset.version;
    return h(
      ".chips",
      h("span.hint", `${count(points.length, "point")} selected (${STATUS_WORDS[status]})`),
      points.map((point) => h("span.chip", pointTag(point))),
      canUse && button(".link", "Use only these", () => (only.set(), only.add(...points))),
    );
  }

  function end(job) {
    const results = job.error
      ? []
      : Object.entries(RESULTS).map(([name, query]) => [name, requests.result(job, query)]);
    update(job);
    fill(progress);
    fill(
      tools,
      results.map(([name, request]) =>
        press(".download", name, () => send(request), { "aria-label": `Download ${name}` }),
      ),
      results.length > 0 && codeButton(() => Object.fromEntries(results)),
      press(".quiet", "Delete", remove),
    );
    fill(
      ending,
      job.status === "failed" && problem(job.error),
      !job.error && job.bands && mapsView(job, signal, isNew),
    );
  }

  if (isFinished(first)) return (end(first), row);
  const cancel = requests.cancelJob(first.id);
  update(first);
  fill(progress, jobProgress(first));
  fill(
    tools,
    press("", "Cancel", () => send(cancel)),
    codeButton(() => ({ Follow: requests.job(first.id, 60), Cancel: cancel })),
  );
  follow(first.id, progress, signal, update).then(end, (error) => fill(errors, problem(error)));
  return row;
}

/** A batch that has run to its end is not called a success unless its fits are proven. */
function stateOf({ status, statuses }) {
  if (status !== "succeeded" || !statuses) return badge(status);
  if (!statuses.optimal && !statuses.within_epsilon) return badge("unproven", "finished, none proven");
  return statuses.unproven ? badge("unproven", "finished, not all proven") : badge(status, "finished");
}

function statusChips({ statuses }) {
  if (!statuses) return null;
  const counts = { optimal: 0, unproven: 0, no_data: 0, ...statuses };
  const chip = ([status, words]) =>
    status in counts && h("span.chip", h("b", counts[status].toLocaleString("en")), " ", words);
  return h(".chips", Object.entries(STATUS_WORDS).map(chip));
}

/** The family, k and each option that is not at its default. Points get their labels, while the dataset has them. */
function askedFor(job, context) {
  const fields = fieldsOf("QueryOptions");
  const given = Object.entries({ ...job.options, select: job.select, index: job.index === "auto" ? null : job.index });
  const set = given.filter(([name, value]) => name !== "k" && value !== (fields[name]?.default ?? null));
  const line = h("p.asked");

  function write(labels) {
    const named = (point) =>
      typeof point === "number" ? pointName({ index: point, label: labels.get(point) }) : point;
    const text = ([name, value]) => {
      const items = [value ?? "none"].flat().map(POINT_LISTS.includes(name) ? named : valueText);
      return value === true ? labelOf(name) : `${labelOf(name)}: ${some(items, MOST_NAMED)}`;
    };
    line.textContent = [`${labelOf(job.family)}, k = ${job.options.k}`, ...set.map(text)].join(" · ");
  }

  write(new Map());
  const indices = POINT_LISTS.flatMap((name) => job.options[name]?.slice(0, MOST_NAMED) ?? []).filter(Number.isInteger);
  if (indices.length && job.dataset_version === context.dataset.version) {
    const relabel = (points) => write(new Map(points.map(({ index, label }) => [index, label])));
    fetchPoints(context, { indices }, context.signal).then(relabel, () => {}); // the indices will do
  }
  return line;
}
