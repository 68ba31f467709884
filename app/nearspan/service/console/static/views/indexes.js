// The Indexes tab: a dataset's indexes, and building another.

import { requests, send } from "../core/api.js";
import { action, button, card, confirmed, fill, h, latest, problem } from "../core/dom.js";
import { bytes } from "../core/text.js";
import { codeButton } from "../parts/code.js";
import { fieldsOf, formOf } from "../parts/fields.js";
import { badge, follow } from "../parts/jobs.js";

const KINDS = {
  gram: "Exact search with proof, for any family and k.",
  graph: "Neighbour graphs for large datasets, for any family and k, without proof.",
  induced: "A neighbour structure for each base, for one family and k, without proof.",
};

export function indexesTab({ dataset, signal, events }) {
  const [list, estimate, status, errors] = [h("ul.jobs"), h(""), h(""), h("")];
  const request = (dryRun) => requests.buildIndex(dataset.name, form.values(), dryRun);

  const refresh = latest(signal, errors, async (signal) => {
    dataset.indexes = (await send(requests.dataset(dataset.name), { signal })).indexes;
    events.dispatchEvent(new Event("indexes"));
    fill(
      list,
      dataset.indexes.map((index) => row(index, signal)),
    );
  });

  async function remove(index) {
    if (!(await confirmed(`Delete the index ${index.id}?`, "It can be built again from the points.", "Delete"))) return;
    await send(requests.deleteIndex(dataset.name, index.id));
    await refresh();
  }

  function row(index, signal) {
    const progress = h("");
    if (index.status === "building")
      follow(index.job, progress, signal).then(refresh, (error) => fill(progress, problem(error)));
    const about = [index.kind, index.bytes !== null && bytes(index.bytes), KINDS[index.kind]]
      .filter(Boolean)
      .join(" · ");
    const title = h(".grow", h(".actions", h("strong", index.id), badge(index.status)), h("p.hint", about));
    const deleter =
      index.id !== "auto" &&
      button(
        ".quiet",
        "Delete",
        action(errors, () => remove(index)),
      );
    return h("li", h(".actions", title, deleter), progress, index.error && problem(index.error));
  }

  const changed = latest(signal, estimate, async (signal) => {
    const { kind, family, k, segment_epsilon } = form.controls;
    family.element.hidden = k.element.hidden = kind.value() !== "induced";
    segment_epsilon.element.hidden = k.element.hidden || family.value() !== "simplex" || k.value() !== 2;
    fill(status);
    const reply = await send(request(true), { signal });
    fill(
      estimate,
      reply.fits ? h("p.note", `${KINDS[reply.kind]} It would take about ${bytes(reply.bytes)}.`) : problem(reply),
    );
  });

  const form = formOf(fieldsOf("IndexRequest"), changed);
  Object.entries({ kind: "graph", family: "simplex", k: 2 }).forEach(([name, value]) => form.controls[name].set(value));
  changed();
  refresh();
  const build = button(
    ".primary",
    "Build the index",
    action(status, () => send(request()).then(refresh)),
  );
  const builder = h(
    ".stack",
    form.elementsBut(),
    estimate,
    h(
      ".actions",
      build,
      codeButton(() => request()),
    ),
    status,
  );
  return h(".split", card("Another index", null, builder), card("Indexes", null, errors, list));
}
