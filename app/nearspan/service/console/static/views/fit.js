// The Fit tab: a vector and a question on the left, answered on the right at every change.

import { requests, send } from "../core/api.js";
import { aligned, axisOf } from "../core/axis.js";
import { button, card, fill, h, latest, pause, problem } from "../core/dom.js";
import { number } from "../core/text.js";
import { answerView } from "../parts/answer.js";
import { codeButton } from "../parts/code.js";
import { isAffine } from "../parts/question.js";
import { vectorInput } from "../parts/vector.js";

const SETTLE = 0.15; // seconds, so that a run of changes makes one query
const FAR_APART = 50; // times, as in the scale check of files
const NO_VECTOR = "Give a vector, and its fit appears here.";

const isByPosition = (note) => note.startsWith("Paired the dimensions by position");

export function fitTab(context) {
  const { dataset, dimensions, axis } = context;
  const answer = h(".stack.outlet", { "aria-label": "Answer", role: "region" }, h("p.empty", "Searching…"));
  let isStale = true;

  /** The query as the controls stand now, or null without a vector. */
  async function query(signal) {
    const options = await question.options();
    const vector = await input.read(signal, options);
    if (!vector) return null;
    const given =
      vector.member === undefined
        ? { dimensions: vector.dimensions ?? undefined, declared: vector.declared ?? undefined, vectors: [vector.values] }
        : { members: [vector.member] };
    const request = requests.query(dataset.name, context.question.family(), {
      ...options,
      reconstruct: true,
      ...given,
    });
    return { request, vector, options };
  }

  async function answerTo({ request, vector, options }, signal) {
    const reply = await send(request, { signal });
    context.checkVersion(reply.dataset_version);
    const [best] = reply.results;
    const fitted = reply.dimensions ?? dimensions;
    const values = reply.notes.some(isByPosition) ? vector.values : aligned(vector.values, vector.dimensions, fitted);
    const isOwn = vector.mixed || vector.member !== undefined; // made of the points, so its dimensions are theirs
    const scale = !isOwn && isAffine(context.question.family()) ? scaleNotes(values, best.fitted) : [];
    return answerView(best, {
      axis: fitted && String(fitted) !== String(dimensions) ? axisOf(fitted, fitted.length) : axis,
      vector: values,
      notes: [...scale, ...(vector.notes ?? []), ...reply.notes.filter((note) => !(isOwn && isByPosition(note)))],
      mixed: vector.mixed,
      options,
      kind: context.question.index().kind,
      took: reply.took_ms,
      exclude: context.question.controls.exclude.add,
    });
  }

  const run = latest(context.signal, answer, async (signal) => {
    isStale = false;
    await pause(SETTLE, signal);
    try {
      const asked = await query(signal);
      signal.throwIfAborted();
      fill(answer, asked ? await answerTo(asked, signal) : h("p.empty", NO_VECTOR));
      question.highlight();
    } catch (error) {
      signal.throwIfAborted();
      question.highlight(error.options);
      fill(answer, problem(error));
      answer.append((await input.evidence(error, signal)) || "");
    }
  });

  async function currentRequest() {
    const asked = await query(context.signal);
    if (!asked) throw new Error("Give a vector first.");
    return asked.request;
  }

  const changed = () => (answer.isConnected ? run() : (isStale = true));
  const input = vectorInput(context, changed);
  const question = context.question.forTab(["top", "by_size"], { top: 4, by_size: true }, changed);
  const tools = h(
    ".actions.compact",
    button(".link", "Run again", () => run()),
    codeButton(currentRequest),
  );
  return {
    element: h(
      ".split",
      h(".stack", card("Vector", null, input.element), card("Question", tools, question.element)),
      answer,
    ),
    enter: () => (question.enter(), isStale && run()),
  };
}

/** Weights that add up to 1 cannot make up for another unit. */
function scaleNotes(values, fitted) {
  const lengthOf = (vector) =>
    Math.sqrt(vector.reduce((sum, value, at) => sum + (values[at] === null ? 0 : value ** 2), 0));
  const ratio = fitted ? lengthOf(values) / lengthOf(fitted) : 1;
  if (!(ratio > 0 && ratio < Infinity) || (ratio < FAR_APART && ratio > 1 / FAR_APART)) return [];
  return [
    `The vector is ${number(ratio, 2)} times as large as its fit, so it may be in another unit than the points. A file can be given a \`scale\`.`,
  ];
}
