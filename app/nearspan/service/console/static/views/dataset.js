// A dataset's page: its heading, the build that it waits for or that failed, and its tabs.

import { requests, send } from "../core/api.js";
import { axisOf } from "../core/axis.js";
import { action, button, card, fill, h, problem } from "../core/dom.js";
import { sentenceCase, sizeOf } from "../core/text.js";
import { awaitedJob, failedReplacements, follow } from "../parts/jobs.js";
import { questionForm } from "../parts/question.js";
import { batchesTab } from "./batches.js";
import { fitTab } from "./fit.js";
import { indexesTab } from "./indexes.js";
import { pointsTab } from "./points.js";

// Each gives { element, enter?() }.
const TABS = { fit: fitTab, points: pointsTab, batches: batchesTab, indexes: indexesTab };

/** `reopen(notice?)` opens the page anew. */
export async function datasetView(signal, name, reopen) {
  const dataset = await send(requests.dataset(name), { signal });
  const [{ dimensions }, [failed]] = await Promise.all([
    send(requests.points(name, { limit: 1 }), { signal }).catch((error) => {
      if (error.code === "damaged_file") return {}; // the page must still open, to say so and to delete it
      throw error;
    }),
    failedReplacements([dataset], signal),
  ]);
  const context = {
    dataset,
    dimensions,
    axis: axisOf(dimensions, dataset.d),
    signal,
    reload: () => reopen(),
    events: new EventTarget(),
    /** A reply from another version of the points opens the page anew, so that two are never mixed. */
    checkVersion(version) {
      if (version !== dataset.version && !signal.aborted)
        reopen("The points were changed or replaced, so this page began anew.");
      signal.throwIfAborted();
    },
  };
  context.question = questionForm(context);
  const panels = new Map(); // kept, so that a tab is found as it was left
  const body = h("");
  const links = Object.keys(TABS).map((tab) => h("a", { href: `#/${name}/${tab}`, name: tab }, sentenceCase(tab)));

  function show(asked) {
    const tab = Object.hasOwn(TABS, asked) ? asked : "fit";
    const waits = dataset.status !== "ready" && (tab === "fit" || tab === "batches");
    if (!panels.has(tab)) panels.set(tab, TABS[waits ? "points" : tab](context));
    links.forEach((link) => link.setAttribute("aria-current", link.name === tab ? "page" : "false"));
    fill(body, panels.get(tab).element);
    panels.get(tab).enter?.();
  }

  const tabs = h("nav.tabs", { "aria-label": "Dataset" }, links);
  const heading = h(".heading", h("h1.label", name), h("p.muted.grow", sizeOf(dataset)), tabs);
  const build = awaitedBuild(context) ?? failedBuild(context) ?? failedReplacement(failed);
  return { show, element: h(".stack.loose", heading, build, body) };
}

function awaitedBuild({ dataset, signal, reload }) {
  if (!awaitedJob(dataset)) return null;
  const outlet = h("");
  follow(awaitedJob(dataset), outlet, signal).then(reload, (error) => fill(outlet, problem(error)));
  const [title, about] = dataset.replacement
    ? ["Building the replacement’s index", "The old points answer until it is ready"]
    : [`Building the ${dataset.indexes[0].kind} index`, "You may leave this page"];
  return card(title, h("span.hint", about), outlet);
}

function failedBuild({ dataset, reload }) {
  if (dataset.status !== "failed") return null;
  const outlet = h("");
  const retry = () => send(requests.buildIndex(dataset.name, { kind: "auto" })).then(reload);
  const again = button("", "Build it again", action(outlet, retry));
  return card("The index was not built", null, problem(dataset.indexes[0].error, again), outlet);
}

/** Dismissing it deletes its jobs. */
function failedReplacement(jobs) {
  if (!jobs.length) return null;
  const outlet = h("");
  const dismiss = () => Promise.all(jobs.map((job) => send(requests.deleteJob(job.id)))).then(() => element.remove());
  const element = card(
    "The replacement failed",
    h("span.hint", "The old points still answer"),
    problem(jobs[0].error, button("", "Dismiss", action(outlet, dismiss))),
    outlet,
  );
  return element;
}
