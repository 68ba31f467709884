// What to find for each vector: the family, k, the index and the other query options. A dataset has one question,
// which moves to the tab that is open.

import { fill, h, latest, segments } from "../core/dom.js";
import { sentenceCase } from "../core/text.js";
import { fieldsOf, formOf, labelled, nameList } from "./fields.js";
import { fetchPoints, pointList } from "./picker.js";
import { rememberWork, WORK, workOn } from "./work.js";

const FAMILIES = {
  subspace: "Any weights, as in best-subset regression.",
  flat: "Weights that sum to 1, as in affine regression.",
  simplex: "Weights that sum to 1, none negative, as in unmixing.",
  cone: "No negative weights, as in signature refitting.",
};
const SECTIONS = {
  Points: ["include", "exclude", "only", "only_groups", "exclude_groups", "one_per_group"],
  Weights: ["min_weight", "max_weight", "origin", "min_origin", "max_origin", "intercept", "ridge"],
  Size: ["criterion", "min_gain"],
  "Quality of fit": ["uncertainty", "max_rmse", "loss", "dispersion", "dimension_weights", "match_by"],
}; // any other option is listed under Search
const OF_A_TAB = ["top", "by_size", "reconstruct"]; // these say what to show, so each tab has its own

export const isAffine = (family) => family === "flat" || family === "simplex";

/** It tells the context's `events` of each "question" that changes, and of each new kind of "work". */
export function questionForm(context) {
  const { dataset, events } = context;
  const all = fieldsOf("QueryOptions");
  const form = formOf(Object.fromEntries(Object.entries(all).filter(([name]) => !OF_A_TAB.includes(name))), changed, {
    include: pointList(context),
    exclude: pointList(context, { wholeLabels: true }),
    only: pointList(context, { wholeLabels: true }),
    only_groups: nameList,
    exclude_groups: nameList,
  });
  const { controls } = form;
  const names = Object.fromEntries(fieldsOf("BatchUpload").family.enum.map((name) => [name, sentenceCase(name)]));
  const family = segments("Family", names, "simplex", changed);
  const [aboutWork, aboutFamily, tally] = [h("span.hint"), h("span.hint"), h("span.tally")];
  const [front, sections, ofTab, errors] = [h(".stack"), h(".stack"), h(".stack"), h("")];
  const more = h("details", h("summary", "More options", tally), h(".stack", sections, ofTab));
  const kinds = Object.keys(WORK).map((name) => h("option", { value: name }, sentenceCase(name)));
  const work = h("select", { onchange: () => (rememberWork(dataset.name, work.value), (starting = start())) }, kinds);
  const indexes = h("select", { onchange: () => (suitIndex(), changed()) });
  const indexField = labelled("index", { description: "The index that answers." }, indexes);
  const index = () => dataset.indexes.find((each) => each.id === indexes.value) ?? dataset.indexes[0];

  function listIndexes() {
    const before = indexes.value;
    const ready = dataset.indexes.filter((each) => each.status === "ready");
    const text = ({ id, kind }) => (id === "auto" ? `auto (${kind})` : id);
    fill(
      indexes,
      ready.map((each) => h("option", { value: each.id, selected: each.id === before }, text(each))),
    );
    indexField.hidden = ready.length < 2;
  }

  function suitIndex() {
    events.dispatchEvent(new Event("index"));
    if (index().kind !== "induced") return;
    family.set(index().family);
    controls.k.set(index().k);
  }

  /** The options in `prominent` stand in view, and the others under More options. */
  function arrange(prominent) {
    const listed = Object.values(SECTIONS).flat();
    const others = Object.keys(controls).filter((name) => !listed.includes(name));
    const elements = (names) => names.map((name) => controls[name].element);
    const section = ([title, names]) => [h("h3", title), elements(names.filter((name) => !prominent.includes(name)))];
    fill(front, elements(prominent));
    fill(sections, Object.entries({ ...SECTIONS, Search: others }).map(section));
  }

  const start = latest(context.signal, errors, async (signal) => {
    const chosen = WORK[work.value];
    const [options, labels] = [chosen.options(dataset), dataset.has_labels ? (chosen.include ?? []) : []];
    fill(errors);
    aboutWork.textContent = chosen.about;
    family.set(chosen.family);
    form.set(options);
    arrange(Object.keys(options));
    events.dispatchEvent(new Event("work"));
    changed();
    const found = await Promise.all(labels.map((search) => fetchPoints(context, { search, limit: 1 }, signal)));
    const exact = found.flat().filter((point) => labels.includes(point.label));
    if (exact.length) controls.include.add(...exact);
  });

  function describe() {
    const show = (shown, ...names) => names.forEach((name) => (controls[name].element.hidden = !shown));
    aboutFamily.textContent = FAMILIES[family.value()];
    show(isAffine(family.value()), "origin");
    show(isAffine(family.value()) && controls.origin.value(), "min_origin", "max_origin");
    show(family.value() === "cone", "loss");
    show(family.value() === "cone" && controls.loss.value() === "counts", "dispersion");
    show(dataset.has_groups, "one_per_group", "only_groups", "exclude_groups");
    show(dataset.has_dimensions, "match_by");
    show(index().kind !== "gram", "ef");
    const unseen = form.filledIn().filter((element) => more.contains(element));
    tally.textContent = unseen.length ? `${unseen.length} set` : "";
  }

  function changed() {
    describe();
    events.dispatchEvent(new Event("question"));
  }

  /**
   * The question as a tab asks it, with the `own` options that only that tab has. `presets` are their first values, for
   * any index that can honour them. `enter()` moves the question into the `element`.
   */
  function forTab(own, presets, onchange) {
    const ownForm = formOf(Object.fromEntries(own.map((name) => [name, all[name]])), onchange);
    const preset = () => ownForm.set(index().kind === "induced" ? {} : presets);
    const place = h("");
    events.addEventListener("index", preset);
    events.addEventListener("question", onchange);
    preset();
    return {
      element: place,
      enter: () => (fill(ofTab, h("h3", "Also give"), ownForm.elementsBut()), fill(place, element)),
      async options() {
        await starting;
        return { ...form.values(), ...ownForm.values(), index: index().id === "auto" ? undefined : index().id };
      },
      highlight: (named) => [form, ownForm].forEach((each) => each.highlight(named)),
    };
  }

  const element = h(
    ".stack",
    labelled("starting_point", {}, work, aboutWork),
    errors,
    h(".field", h("span.name", "Family"), family.element, aboutFamily),
    indexField,
    front,
    more,
  );
  events.addEventListener("indexes", () => (listIndexes(), describe()));
  listIndexes();
  work.value = workOn(dataset.name);
  let starting = start();
  return { forTab, controls, index, family: family.value, work: () => WORK[work.value] };
}
