// Talking to the server. A request is plain data, so the same object is sent and copied as code:
// { method, path, query?, json?, form?, saveAs? }.

import { h } from "./dom.js";
import { askForKey, storedKey } from "./key.js";

const at = (name, rest = "") => `v1/datasets/${encodeURIComponent(name)}${rest}`;

export const requests = {
  datasets: (cursor) => ({ method: "GET", path: "v1/datasets", query: { cursor } }),
  dataset: (name) => ({ method: "GET", path: at(name) }),
  deleteDataset: (name) => ({ method: "DELETE", path: at(name) }),
  upload: (name, form, replace) => ({ method: "PUT", path: at(name, "/file"), query: { replace }, form }),
  preview: (form) => ({ method: "POST", path: "v1/preview", form }),
  excerpt: (form) => ({ method: "POST", path: "v1/excerpt", form }),
  points: (name, query) => ({ method: "GET", path: at(name, "/points"), query }),
  allPoints: (name) => ({ ...requests.points(name, { format: "npz" }), saveAs: `${name}.npz` }),
  query: (name, family, json) => ({ method: "POST", path: at(name, `/query/${family}`), json }),
  buildIndex: (name, json, dry_run) => ({ method: "POST", path: at(name, "/indexes"), query: { dry_run }, json }),
  deleteIndex: (name, id) => ({ method: "DELETE", path: at(name, `/indexes/${id}`) }),
  batch: (name, form) => ({ method: "POST", path: at(name, "/batches"), form }),
  jobs: (query) => ({ method: "GET", path: "v1/jobs", query }),
  job: (id, wait) => ({ method: "GET", path: `v1/jobs/${id}`, query: { wait } }),
  cancelJob: (id) => ({ method: "POST", path: `v1/jobs/${id}/cancel` }),
  deleteJob: (id) => ({ method: "DELETE", path: `v1/jobs/${id}` }),
  maps: (job, query) => ({ method: "GET", path: `v1/jobs/${job.id}/maps`, query }),
  result: (job, query) => ({
    method: "GET",
    path: `v1/jobs/${job.id}/result`,
    query,
    saveAs: `${job.dataset}-${job.id}${query.wide ? "-wide" : ""}.${query.format === "envi" ? "zip" : query.format}`,
  }),
  schema: () => ({ method: "GET", path: "openapi.json" }),
  readiness: () => ({ method: "GET", path: "readyz" }),
};

/** An object's fields as pairs: one for each item of a list, and none for a field that is not set. */
export function pairs(fields = {}) {
  return Object.entries(fields)
    .flatMap(([name, value]) => [value].flat().map((each) => [name, each]))
    .filter(([, value]) => value !== undefined && value !== null);
}

export function urlOf(request) {
  const url = new URL(request.path, document.baseURI);
  url.search = new URLSearchParams(pairs(request.query));
  return url.href;
}

/**
 * The reply's JSON; with `saveAs`, the browser saves the reply. An error has the server's `code` and `message`, and the
 * `options` that it names.
 */
export async function send(request, { signal, onUpload } = {}) {
  const key = storedKey();
  const call = await transfer(request, key, signal, onUpload);
  const { status, response } = call;
  if (status === 401) {
    if (key === storedKey()) await askForKey(key !== null);
    return send(request, { signal, onUpload });
  }
  if (status < 300 && request.saveAs) return save(response, request.saveAs);
  const reply = response.type === "application/json" && response.size ? JSON.parse(await response.text()) : null;
  signal?.throwIfAborted();
  if (status < 300) return reply;
  const error = new Error(reply?.message ?? `The server answered with status ${status}.`);
  throw Object.assign(error, { code: reply?.code, options: call.getResponseHeader("Nearspan-Options")?.split(", ") });
}

// Unlike fetch, XMLHttpRequest reports an upload's progress.
function transfer(request, key, signal, onUpload) {
  signal?.throwIfAborted();
  const call = new XMLHttpRequest();
  call.open(request.method, urlOf(request));
  call.responseType = "blob";
  if (key) call.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
  if (request.json) call.setRequestHeader("Content-Type", "application/json");
  if (onUpload) call.upload.onprogress = (event) => onUpload(event.loaded / event.total);
  const form = request.form && new FormData();
  for (const [name, value] of pairs(request.form)) form.append(name, value);
  const abort = () => call.abort();
  const cure = form ? " If the file has changed since you chose it, choose it again." : "";
  signal?.addEventListener("abort", abort);
  return new Promise((resolve, reject) => {
    call.onload = () => resolve(call);
    call.onabort = () => reject(new DOMException("The request was stopped.", "AbortError"));
    call.onerror = () => reject(new Error(`The request did not reach the server. Check that it is running.${cure}`));
    call.onloadend = () => signal?.removeEventListener("abort", abort);
    call.send(form ?? JSON.stringify(request.json));
  });
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
