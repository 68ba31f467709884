// The Indexes tab: a dataset's indexes, and building another.

import { requests, send } from "../core/api.js";
import { action, button, card, confirmed, enable, fill, h, latest, note, problem } from "../core/dom.js";
import { bytes } from "../core/text.js";
import { codeButton } from "../parts/code.js";
import { fieldsOf, formOf } from "../parts/fields.js";
import { badge, follow } from "../parts/jobs.js";

const KINDS = {
  gram: "Exact search with proof, for any family and k.",
  graph: "Neighbour graphs for large datasets, for any family and k, without proof.",
  induced: "A neighbour structure for each base, for one family and k, without proof.",
};

export function indexesTab({ dataset, signal, events, checkVersion }) {
  const [list, estimate, status, errors] = [h("ul.jobs"), h(""), h(""), h("")];
  const request = (dryRun) => requests.buildIndex(dataset.name, form.values(), dryRun);

  const refresh = latest(signal, errors, async (signal) => {
    const { version, indexes } = await send(requests.dataset(dataset.name), { signal });
    checkVersion(version);
    dataset.indexes = indexes;
    events.dispatchEvent(new Event("indexes"));
    fill(
      list,
      indexes.map((index) => row(index, signal)),
    );
  });

  async function remove(index) {
    if (!(await confirmed(`Delete the index ${index.id}?`, "It can be built again from the points.", "Delete"))) return;
    await send(requests.deleteIndex(dataset.name, index.id));
    await refresh();
  }

  function row(index, signal) {
    const { id, kind, family, k, segment_epsilon } = index;
    const progress = h("");
    if (index.status === "building")
      follow(index.job, progress, signal).then(refresh, (error) => fill(progress, problem(error)));
    const about = [kind, index.bytes !== null && bytes(index.bytes), KINDS[kind]].filter(Boolean).join(" · ");
    const title = h(".grow", h(".actions", h("strong", id), badge(index.status)), h("p.hint", about));
    const retry = () => send(requests.buildIndex(dataset.name, { kind, family, k, segment_epsilon })).then(refresh);
    const tools = id !== "auto" && [
      index.error && button("", "Build it again", action(errors, retry)),
      button(
        ".quiet",
        "Delete",
        action(errors, () => remove(index)),
      ),
    ];
    return h("li", h(".actions", title, tools), progress, index.error && problem(index.error));
  }

  /** Gives the build's request, if it fits. */
  const assess = latest(signal, estimate, async (signal) => {
    const { kind, family, k, segment_epsilon } = form.controls;
    [status, estimate].forEach((outlet) => fill(outlet));
    enable(build, true); // a click waits for the estimate
    try {
      family.element.hidden = k.element.hidden = kind.value() !== "induced";
      segment_epsilon.element.hidden = k.element.hidden || family.value() !== "simplex" || k.value() !== 2;
      const assessed = request();
      const reply = await send(request(true), { signal });
      if (!reply.fits) throw new Error(reply.message);
      fill(estimate, note(`${KINDS[reply.kind]} It would take about ${bytes(reply.bytes)}.`));
      return assessed;
    } catch (error) {
      if (!signal.aborted) enable(build, false);
      throw error;
    }
  });

  async function start() {
    const assessed = await assessing;
    if (assessed) await send(assessed).then(refresh);
  }

  const fields = fieldsOf("IndexRequest");
  const needed = { family: { ...fields.family, nullable: false }, k: { ...fields.k, required: true } };
  const form = formOf({ ...fields, ...needed }, () => (assessing = assess()));
  const build = button(".primary", "Build the index", action(status, start));
  form.set({ kind: "graph", family: "simplex", k: 2 });
  let assessing = assess();
  const builder = h(
    ".stack",
    form.elementsBut(),
    h(
      ".actions",
      build,
      codeButton(() => request()),
    ),
    estimate,
    status,
  );
  return {
    element: h(".split", card("Another index", null, builder), card("Indexes", null, errors, list)),
    enter: refresh,
  };
}
