// The first page: adding a dataset, and those that exist.

import { requests, send } from "../core/api.js";
import { action, button, fill, h } from "../core/dom.js";
import { sizeOf } from "../core/text.js";
import { awaitedJob, badge, failedReplacements, follow } from "../parts/jobs.js";
import { addingView } from "./adding.js";

export async function homeView(signal) {
  const [tiles, rest, errors] = [h(".tiles"), h(""), h("")];
  const datasets = [];

  async function load(cursor) {
    const page = await send(requests.datasets(cursor), { signal });
    const failures = await failedReplacements(page.items, signal);
    datasets.push(...page.items);
    tiles.append(...page.items.map((dataset, at) => tile(dataset, failures[at], signal)));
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
  const about = "Find the few points whose combination is nearest to a vector, with proof.";
  const empty = h("p.empty", "There are no datasets yet. Add a file of points to begin.");
  const heading = h(".heading", h("h1", "Datasets"), h("p.muted", about));
  return {
    element: h(".stack.loose", heading, addingView(signal, datasets), datasets.length ? tiles : empty, errors, rest),
  };
}

/** It follows the build that the dataset waits for. */
function tile(first, failures, signal) {
  const element = h("a.card.tile", { href: `#/${first.name}` });

  async function show(dataset, failed) {
    const { name, status, indexes, replacement, created_at } = dataset;
    const added = new Date(created_at).toLocaleDateString("en", { dateStyle: "medium" });
    const progress = h("");
    fill(
      element,
      h("header", h("h2.label", name), replacement ? badge("building", "replacing") : badge(status)),
      h("p", sizeOf(dataset)),
      h("p.hint", `${indexes[0].kind} index · added ${added}`),
      !replacement && failed.length > 0 && h("p", badge("failed", "The replacement failed")),
      progress,
    );
    if (!awaitedJob(dataset)) return;
    await follow(awaitedJob(dataset), progress, signal);
    const later = await send(requests.dataset(name), { signal });
    await show(later, ...(await failedReplacements([later], signal)));
  }

  show(first, failures).catch((error) => error.code === "dataset_not_found" && element.remove());
  return element;
}
