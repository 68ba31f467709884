// The Fit tab: a vector and a question on the left, answered on the right at every change.

import { requests, send } from "../core/api.js";
import { aligned, axisOf } from "../core/axis.js";
import { button, card, fill, h, latest, pause } from "../core/dom.js";
import { answerView } from "../parts/answer.js";
import { codeButton } from "../parts/code.js";
import { questionForm } from "../parts/question.js";
import { vectorInput } from "../parts/vector.js";

const SETTLE = 0.12; // seconds, so that a run of changes makes one query

export function fitTab(context) {
  const { dataset, dimensions, axis } = context;
  const answer = h(".stack.outlet", { "aria-label": "Answer", role: "region" }, h("p.empty", "Searching…"));

  const run = latest(context.signal, answer, async (signal) => {
    await pause(SETTLE);
    signal.throwIfAborted();
    question.highlight();
    const [vector, options] = [await input.read(signal), question.options()];
    if (!vector) return fill(answer, h("p.empty", "Give a vector, and its fit appears here."));
    const given =
      vector.member === undefined
        ? { dimensions: vector.dimensions ?? undefined, vectors: [vector.values] }
        : { members: [vector.member] };
    const request = requests.query(dataset.name, question.family(), { ...options, reconstruct: true, ...given });
    const reply = await send(request, { signal }).catch((error) => {
      question.highlight(error.message);
      throw error;
    });
    if (reply.dataset_version !== dataset.version) return context.reload();
    const fitted = reply.dimensions ?? dimensions;
    const byPosition = reply.notes.some((note) => note.startsWith("Paired the dimensions by position"));
    const values = byPosition ? vector.values : aligned(vector.values, vector.dimensions, fitted);
    const moved = fitted && String(fitted) !== String(dimensions);
    const asked = {
      axis: moved ? axisOf(fitted, fitted.length) : axis,
      vector: values,
      notes: vector.dimensions ? reply.notes : [],
      mixed: vector.mixed,
      options,
      kind: question.index().kind,
      exclude: question.exclude,
    };
    fill(
      answer,
      answerView(
        reply,
        asked,
        codeButton(() => request),
      ),
    );
  });

  const input = vectorInput(context, run);
  const question = questionForm(context, run, { presets: { top: 4, by_size: true }, omit: ["reconstruct"] });
  run();
  const again = button(".link", "Run again", run);
  return h(
    ".split",
    h(".stack", card("Vector", null, input.element), card("Question", again, question.element)),
    answer,
  );
}
