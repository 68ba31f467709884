import createFetchClient, { type Client, type ClientOptions } from "openapi-fetch";

import type { paths } from "./schema.js";

export type * from "./schema.js";

export interface Options extends ClientOptions {
  /** The server's NEARSPAN_API_KEY or read-only key, if it has one. */
  apiKey?: string;
}

/** A client whose paths, parameters, bodies, replies and errors are typed. */
export function createClient({ apiKey, ...options }: Options = {}): Client<paths> {
  const client = createFetchClient<paths>({ baseUrl: "http://127.0.0.1:8000", bodySerializer: serialize, ...options });
  if (apiKey) client.use({ onRequest: ({ request }) => request.headers.set("Authorization", `Bearer ${apiKey}`) });
  return client;
}

/** A body that holds a file is a multipart form, and any other is JSON. */
function serialize(body: unknown): FormData | string {
  const fields = Object.entries(body as object);
  if (!fields.some(([, value]) => value instanceof Blob)) return JSON.stringify(body);
  const form = new FormData();
  for (const [name, value] of fields) {
    for (const item of [value ?? []].flat()) form.append(name, item);
  }
  return form;
}
