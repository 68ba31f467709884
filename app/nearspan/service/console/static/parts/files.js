// Which of the chosen files is which. The files of an ENVI library or image add up, in whatever order they come.

const isHeader = (file) => /\.hdr$/i.test(file.name);
const isGroups = (file) => /\.csv$/i.test(file.name);
const isEnviData = (file) => /\.(sli|img|bsq|bil|bip)$/i.test(file.name);
const isEnvi = (files) => files.some((file) => isHeader(file) || isEnviData(file));
const roleOf = (file) => (isHeader(file) ? "envi_header" : isGroups(file) ? "groups_file" : "file");
const stemOf = (file) =>
  file.name
    .toLowerCase()
    .replace(/\.hdr$/, "")
    .replace(/\.[a-z]\w{0,3}$/, "");

/** The files once `given` have joined those `held`, or taken their place. */
export function gathered(held, given) {
  const roles = given.map(roleOf);
  const kept = held.filter((file) => !roles.includes(roleOf(file)));
  const all = [...kept, ...given];
  const isOneSet = isEnvi(all) && new Set(all.map(roleOf)).size === all.length;
  const fillsAGap =
    kept.length === held.length && isEnvi(held) && (isEnvi(given) || !held.some((file) => roleOf(file) === "file"));
  const isNamedAlike = given.every((file) => kept.some((other) => stemOf(other) === stemOf(file)));
  return isOneSet && (isNamedAlike || (fillsAGap && !given.some(isGroups))) ? all : given;
}

/** The file that gives the set its name. */
export const mainFile = (files) => (isEnvi(files) && files.find((file) => roleOf(file) === "file")) || files[0];

/** The files as the fields of an upload. */
export function fileFields(files) {
  if (!files.length) throw new Error("Choose a file first.");
  if (!isEnvi(files)) return { file: files[0], more_files: files.length > 1 ? files.slice(1) : undefined };
  const fields = Object.fromEntries(files.map((file) => [roleOf(file), file]));
  if (Object.keys(fields).length < files.length)
    throw new Error("Choose one ENVI data file with its .hdr and, if it has one, its CSV of groups.");
  if (!fields.file) throw new Error(`${fields.envi_header.name} is an ENVI header. Add its data file.`);
  if (!fields.envi_header) throw new Error(`${fields.file.name} is ENVI data. Add its .hdr file.`);
  return fields;
}
