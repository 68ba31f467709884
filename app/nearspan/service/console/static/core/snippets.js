// A request as code. The key never appears in it: the code reads NEARSPAN_API_KEY.

import { pairs, urlOf } from "./api.js";

const shell = (word) => `'${String(word).replaceAll("'", "'\\''")}'`;

/** For a POSIX shell, in the folder that holds the request's files. */
export function asCurl(request, needsKey) {
  const lines = [`curl --fail-with-body -X ${request.method} ${shell(urlOf(request))}`];
  if (needsKey) lines.push('-H "Authorization: Bearer $NEARSPAN_API_KEY"');
  for (const [name, value] of pairs(request.form)) {
    // -F gives meaning to @, <, commas and semicolons, so paths are quoted again for it and text avoids it.
    if (value instanceof File) lines.push(`-F ${shell(`${name}=@"./${value.name.replace(/["\\]/g, "\\$&")}"`)}`);
    else lines.push(`--form-string ${shell(`${name}=${value}`)}`);
  }
  if (request.saveAs) lines.push(`-o ${shell(request.saveAs)}`);
  if (request.json) {
    // A long vector would not fit in an argument. JSON on one line cannot end the here-document.
    lines.push(
      "-H 'Content-Type: application/json'",
      `--data-binary @- <<'JSON'\n${JSON.stringify(request.json)}\nJSON`,
    );
  }
  return `${lines.join(" \\\n  ")}\n`;
}

/** A script for httpx, in the folder that holds the request's files. */
export function asPython(request, needsKey) {
  const fields = Object.entries(request.form ?? {}).filter(([, value]) => value !== undefined);
  const files = pairs(request.form).filter(([, value]) => value instanceof File);
  const data = fields.filter(([name]) => !files.some(([field]) => field === name));
  const keywords = [
    literal(urlOf(request)),
    needsKey && 'headers={"Authorization": "Bearer " + os.environ["NEARSPAN_API_KEY"]}',
    files.length && `files=${pairList(files)}`,
    data.length && `data=${dict(data)}`,
    request.json && `json=${dict(Object.entries(request.json).filter(([, value]) => value !== undefined))}`,
    "timeout=None",
  ];
  return [
    ...(needsKey ? ["import os", ""] : []),
    "import httpx",
    "",
    `reply = httpx.${request.method.toLowerCase()}(`,
    ...keywords.filter(Boolean).map((keyword) => `    ${keyword},`),
    ")",
    "if reply.is_error:",
    "    raise SystemExit(reply.text)",
    ...(request.saveAs
      ? [`with open(${literal(request.saveAs)}, "wb") as file:`, "    file.write(reply.content)"]
      : ["print(reply.text)"]),
    "",
  ].join("\n");
}

const dict = (entries) =>
  `{\n${entries.map(([name, value]) => `        ${literal(name)}: ${literal(value)},\n`).join("")}    }`;

const pairList = (entries) =>
  `[\n${entries.map(([name, value]) => `        (${literal(name)}, ${literal(value)}),\n`).join("")}    ]`;

function literal(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value instanceof File) return `open(${literal(value.name)}, "rb")`;
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  return JSON.stringify(value); // each escape that it writes means the same in Python
}
