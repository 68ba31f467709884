// Drives a server through the TypeScript SDK, and prints what it saw. It is type-checked before it runs.

import { createClient, type Problem, type Result } from "nearspan-client";

declare const process: { argv: string[] };
const [baseUrl, apiKey] = process.argv.slice(2);
const client = createClient({ baseUrl, apiKey });
const path = { name: "ts" };
const query = { wait: 600 };

function must<T>({ data, error }: { data?: T; error?: Problem }): T {
  if (error) throw new Error(error.message);
  return data!;
}

const finished = async (id: string) => must(await client.GET("/v1/jobs/{id}", { params: { path: { id }, query } }));

const points = {
  points: [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ],
  labels: ["grass", "loam", "lake"],
};
const uploaded = must(await client.PUT("/v1/datasets/{name}", { params: { path }, body: points }));
const built = await finished(uploaded.job.id);

const table = new File(["band;oak;junk;more;ash\nred;1,5;7;7;0\ngreen;0;7;7;2\n"], "table.csv");
const fromFile = must(
  await client.PUT("/v1/datasets/{name}/file", {
    params: { path: { name: "ts-file" }, query },
    body: { file: table, layout: "columns", has_header: true, ignore_columns: ["junk", "more"], key: null },
  }),
);

const QUERY = "/v1/datasets/{name}/query/{family}";
const simplex = { path: { ...path, family: "simplex" } } as const;
const reply = must(await client.POST(QUERY, { params: simplex, body: { vectors: [[0.75, 0.25, null]], k: 2 } }));
const result: Result = reply.results[0];

const vectors = new File(["name,a,b,c\nfirst,0.75,0.25,0\nsecond,0,0.4,0.6\n"], "vectors.csv");
const { id } = must(
  await client.POST("/v1/datasets/{name}/batches", {
    params: { path },
    body: { file: vectors, family: "simplex", options: JSON.stringify({ k: 2 }) },
  }),
);
const batch = await finished(id);
const csv = must(await client.GET("/v1/jobs/{id}/result", { params: { path: { id } }, parseAs: "text" }));
const npz = must(
  await client.GET("/v1/jobs/{id}/result", {
    params: { path: { id }, query: { format: "npz" } },
    parseAs: "arrayBuffer",
  }),
);

const refusals = [
  await client.POST(QUERY, { params: simplex, body: { vectors: [[1]], k: 1 } }),
  // @ts-expect-error: k is required
  await client.POST(QUERY, { params: simplex, body: { vectors: [[1, 0, 0]] } }),
  // @ts-expect-error: there is no such family
  await client.POST(QUERY, { params: { path: { ...path, family: "ball" } }, body: { members: [0], k: 1 } }),
  await createClient({ baseUrl }).GET("/v1/datasets"),
];
const errors = refusals.map(({ error, response }) => [response.status, error?.code]);

console.log(JSON.stringify({ built, fromFile, result, batch, csv, npz: [...new Uint8Array(npz)], errors }));
