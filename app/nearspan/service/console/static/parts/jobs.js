// Following jobs.

import { requests, send } from "../core/api.js";
import { fill, h, pause } from "../core/dom.js";

const TICK = 0.5; // seconds
const RETRY = 2;

export const isFinished = (job) => !["queued", "running"].includes(job.status);

export const badge = (status) => h(`span.badge.${status}`, status);

export function jobProgress(job) {
  const text = job.status === "queued" ? "Waiting for a worker" : `${Math.floor(100 * job.progress)}%`;
  return h(
    ".progress",
    h("progress", { value: job.progress || undefined, "aria-label": "Progress" }),
    h("span.hint", text),
  );
}

/** Show a job's progress in `outlet` until it ends, and return it. A server that restarts is waited for. */
export async function follow(id, outlet, signal) {
  for (let wait = 0; ; wait = TICK) {
    try {
      const job = await send(requests.job(id, wait), { signal });
      if (isFinished(job)) return job;
      fill(outlet, jobProgress(job));
    } catch (error) {
      if (signal.aborted || error.code) throw error;
      fill(outlet, h("span.hint", "Waiting for the server…"));
      await pause(RETRY);
    }
  }
}
