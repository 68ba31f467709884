// A dataset's page: its heading, the build that it waits for, and its tabs.

import { requests, send } from "../core/api.js";
import { axisOf } from "../core/axis.js";
import { action, button, card, fill, h, problem } from "../core/dom.js";
import { count, sentenceCase } from "../core/text.js";
import { follow } from "../parts/jobs.js";
import { batchesTab } from "./batches.js";
import { fitTab } from "./fit.js";
import { indexesTab } from "./indexes.js";
import { pointsTab } from "./points.js";

const TABS = { fit: fitTab, points: pointsTab, batches: batchesTab, indexes: indexesTab };

export async function datasetView(signal, name, reload) {
  const [dataset, { dimensions }] = await Promise.all(
    [requests.dataset(name), requests.points(name, { limit: 1 })].map((request) => send(request, { signal })),
  );
  const context = {
    dataset,
    dimensions,
    axis: axisOf(dimensions, dataset.d),
    signal,
    reload,
    remembered: { family: "simplex", k: Math.min(3, dataset.n) },
    events: new EventTarget(),
  };
  const panels = new Map(); // kept, so that a tab is found as it was left
  const body = h("");
  const links = Object.keys(TABS).map((tab) => h("a", { href: `#/${name}/${tab}`, name: tab }, sentenceCase(tab)));

  function show(asked) {
    const tab = Object.hasOwn(TABS, asked) ? asked : "fit";
    const waits = dataset.status !== "ready" && (tab === "fit" || tab === "batches");
    if (!panels.has(tab)) panels.set(tab, TABS[waits ? "points" : tab](context));
    links.forEach((link) => link.setAttribute("aria-current", link.name === tab ? "page" : "false"));
    fill(body, panels.get(tab));
  }

  const size = `${count(dataset.n, "point")} × ${count(dataset.d, "dimension")}`;
  const tabs = h("nav.tabs", { "aria-label": "Dataset" }, links);
  const heading = h(".heading", h("h1.label", name), h("p.muted.grow", size), tabs);
  return { show, element: h(".stack.loose", heading, awaitedBuild(context), body) };
}

function awaitedBuild({ dataset, signal, reload }) {
  const auto = dataset.indexes.find((index) => index.id === "auto");
  const outlet = h("");
  if (!dataset.replacement && auto.status === "failed") {
    const retry = () => send(requests.buildIndex(dataset.name, { kind: "auto" })).then(reload);
    return card(
      "The index was not built",
      null,
      problem(auto.error, button("", "Build it again", action(outlet, retry))),
      outlet,
    );
  }
  if (!dataset.replacement && auto.status === "ready") return null;
  follow(dataset.replacement?.job ?? auto.job, outlet, signal)
    .then((job) => (job.error && dataset.replacement ? fill(outlet, problem(job.error)) : reload()))
    .catch((error) => fill(outlet, problem(error)));
  const about = dataset.replacement ? "The old points answer until it is ready" : "You may leave this page";
  return card(
    dataset.replacement ? "Building the replacement’s index" : `Building the ${auto.kind} index`,
    h("span.hint", about),
    outlet,
  );
}
