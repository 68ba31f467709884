// Writes src/schema.ts from the openapi.json that ../generate.py puts beside this file.

import { writeFile } from "node:fs/promises";
import openapiTS, { astToString } from "openapi-typescript";
import ts from "typescript";

const types = await openapiTS(new URL("openapi.json", import.meta.url), {
  defaultNonNullable: false, // an option with a default may be left out
  rootTypes: true,
  rootTypesNoSchemaPrefix: true,
  transform: (schema) => (schema.format === "binary" ? ts.factory.createTypeReferenceNode("Blob") : undefined),
});
await writeFile(new URL("src/schema.ts", import.meta.url), astToString(types));
