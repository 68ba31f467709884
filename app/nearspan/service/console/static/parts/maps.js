// The maps of a batch on a cube, drawn small, with their downloads.

import { requests, send } from "../core/api.js";
import { action, button, fill, h, latest } from "../core/dom.js";
import { count, number } from "../core/text.js";
import { codeButton } from "./code.js";

const FORMATS = { tif: "GeoTIFF", envi: "ENVI" };
const MOST_DRAWN = 24;
const GREY = [150, 150, 150, 255];
// Lighter is more. The style sheet's .ramp has the same colours.
const RAMP = [
  [16, 24, 56],
  [47, 91, 216],
  [79, 198, 221],
  [253, 231, 76],
];

export function mapsView(job, signal, open) {
  const [maps, errors] = [h(".stack.tight"), h("")];
  const noShade = h("input", { type: "checkbox", onchange: () => draw() });
  const query = () => ({ shade_normalise: noShade.checked || undefined });
  const request = (format) => requests.result(job, { format, ...query() });

  const draw = latest(signal, maps, async (signal) => {
    if (!maps.firstChild) fill(maps, h("p.hint", "Drawing the maps…"));
    const { items, step } = await send(requests.maps(job, query()), { signal });
    const all = items.map((map) => ({ ...map, ...extent(map.values) }));
    const [bands, others] = [all.slice(0, job.bands.length), all.slice(job.bands.length)];
    const largest = bands
      .filter((map) => map.total > 0)
      .sort((a, b) => b.total - a.total)
      .slice(0, MOST_DRAWN);
    const isFraction = (map) => job.family === "simplex" && (bands.includes(map) || map.name === "origin");
    const remarks = [
      "Grey pixels have no fit, or a rejected one.",
      step > 1 && `One pixel in ${step} is drawn along each side.`,
      largest.length < bands.length &&
        `The downloads also hold ${count(bands.length - largest.length, "map")} with less or no weight.`,
    ];
    fill(
      maps,
      h(
        ".maps",
        [...largest, ...others].map((map) => figure(isFraction(map) ? { ...map, low: 0, high: 1 } : map)),
      ),
      h("p.hint", remarks.filter(Boolean).join(" ")),
    );
  });

  const download = ([format, name]) =>
    button(
      ".download",
      name,
      action(errors, () => send(request(format))),
      { "aria-label": `Download ${name}` },
    );
  const tools = h(
    ".actions",
    Object.entries(FORMATS).map(download),
    codeButton(() => Object.fromEntries(Object.entries(FORMATS).map(([format, name]) => [name, request(format)]))),
    job.options.origin && h("label.inline", noShade, "Fractions without shade"),
  );
  const ontoggle = ({ target }) => target.open && !maps.firstChild && draw();
  return h("details", { open, ontoggle }, h("summary", "Maps"), h(".stack.tight", maps, tools, errors));
}

function extent(lines) {
  let [low, high, total] = [0, 0, 0];
  for (const value of lines.flat())
    [low, high, total] = [Math.min(low, value), Math.max(high, value), total + Math.abs(value)];
  return { low, high, total };
}

function figure({ name, values, low, high }) {
  const canvas = h("canvas", {
    width: values[0].length,
    height: values.length,
    role: "img",
    "aria-label": `Map of ${name}`,
  });
  const image = new ImageData(canvas.width, canvas.height);
  values
    .flat()
    .forEach((value, at) =>
      image.data.set(value === null ? GREY : colourOf((value - low) / (high - low || 1)), 4 * at),
    );
  canvas.getContext("2d").putImageData(image, 0, 0);
  const scale = h(".scale.hint", number(low, 2), h("i.ramp"), number(high, 2));
  return h("figure", h("figcaption.label", { title: name }, name), canvas, scale);
}

function colourOf(share) {
  const place = Math.min(Math.max(share, 0), 1) * (RAMP.length - 1);
  const stop = Math.min(Math.floor(place), RAMP.length - 2);
  return [...RAMP[stop].map((from, channel) => from + (place - stop) * (RAMP[stop + 1][channel] - from)), 255];
}
