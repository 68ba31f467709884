// Numbers and names, as people read and write them.

export function number(value, digits = 4) {
  if (value === null || value === undefined || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  const far = size !== 0 && (size < 1e-4 || size >= 1e9);
  const text = far
    ? value.toExponential(Math.min(digits, 3) - 1).replace(/\.?0+e/, "e")
    : value.toLocaleString(
        "en",
        size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
      );
  return text.replaceAll("-", "−");
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const sizeOf = ({ n, d }) => `${count(n, "point")} × ${count(d, "dimension")}`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${number(size / 1000 ** power, 3)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export const duration = (ms) => (ms < 1000 ? `${number(ms, 2)} ms` : `${number(ms / 1000, 3)} s`);

export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const pointName = ({ index, label }) => label || `#${index}`;

/** A dimension's name, without the digits that a number gained on its way through binary. */
export const dimensionName = (name) => (/^-?\d+\.\d{8,}$/.test(name) ? String(+Number(name).toPrecision(6)) : name);

/** Names points as `pointName` does, with the index where two of these share a label. */
export function distinctNames(points) {
  const first = new Map(points.map(({ label, index }) => [label, index]));
  const shared = new Set(points.filter(({ label, index }) => first.get(label) !== index).map(({ label }) => label));
  return (point) => (point.label && shared.has(point.label) ? `#${point.index} ${point.label}` : pointName(point));
}

/** The first few names, and how many more there are. */
export function some(names, most = 6) {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${(names.length - most).toLocaleString("en")} more` : shown;
}

export const isNumber = (word) => /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word) && Number.isFinite(Number(word));

/** A plain list of numbers with one kind of separator, in which null marks a gap. Anything else gives undefined. */
export function plainNumbers(text) {
  const inner = text.replace(/^\s*[[(]+\s*|\s*[\])]+\s*$/g, "").replace(/^[\r\n]+|[\r\n]+$/g, "");
  const separator = [",", ";", "\t"].find((mark) => inner.includes(mark));
  const words = separator ? inner.split(separator) : inner.trim().split(/ *\r?\n *| +/);
  const values = words.map((padded) => {
    const word = padded.trim().replaceAll("−", "-");
    if (/^(|nan|na|null|none)$/i.test(word)) return null;
    return isNumber(word) ? Number(word) : undefined;
  });
  return values.includes(undefined) ? undefined : values;
}
