// Following jobs.

import { requests, send } from "../core/api.js";
import { fill, h, pause } from "../core/dom.js";

const TICK = 0.5; // seconds
const RETRY = 2;

export const isFinished = (job) => !["queued", "running"].includes(job.status);

/** The id of the build that a dataset, or its replacement, waits for. */
export const awaitedJob = ({ replacement, status, indexes }) =>
  replacement?.job ?? (status === "building" ? indexes[0].job : null);

/** For each dataset, the failed builds of replacements since its version came. They are all that is left of those. */
export async function failedReplacements(datasets, signal) {
  if (!datasets.length) return [];
  const made = (record) => Date.parse(record.created_at);
  const since = new Date(Math.min(...datasets.map(made))).toISOString();
  const dataset = datasets.length === 1 ? datasets[0].name : undefined;
  const { items } = await send(requests.jobs({ dataset, kind: "build", status: "failed", since }), { signal });
  return datasets.map((each) =>
    items.filter((job) => job.dataset === each.name && job.dataset_version !== each.version && made(job) >= made(each)),
  );
}

export const badge = (status, text = status) => h(`span.badge.${status}`, text);

export function jobProgress(job) {
  const text = job.status === "queued" ? "Waiting for a worker" : `${Math.floor(100 * job.progress)}%`;
  return h(
    ".progress",
    h("progress", { value: job.progress || undefined, "aria-label": "Progress" }),
    h("span.hint", text),
  );
}

/**
 * Show a job's progress in `outlet`, and give it to `onUpdate`, until it ends. Then return it. A server that restarts
 * is waited for.
 */
export async function follow(id, outlet, signal, onUpdate) {
  for (let wait = 0; ; wait = TICK) {
    try {
      const job = await send(requests.job(id, wait), { signal });
      if (isFinished(job)) return job;
      fill(outlet, jobProgress(job));
      onUpdate?.(job);
    } catch (error) {
      if (signal.aborted || error.code) throw error;
      fill(outlet, h("span.hint", "Waiting for the server…"));
      await pause(RETRY);
    }
  }
}
