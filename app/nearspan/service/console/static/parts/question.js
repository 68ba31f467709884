// What to find for each vector: the family, k, the index and the other query options.

import { fill, h, segments } from "../core/dom.js";
import { sentenceCase } from "../core/text.js";
import { fieldsOf, formOf, labelled, nameList } from "./fields.js";
import { pointList } from "./picker.js";

const FAMILIES = {
  subspace: "Any weights, as in best-subset regression.",
  flat: "Weights that sum to 1, as in affine regression.",
  simplex: "Weights that sum to 1, none negative, as in unmixing.",
  cone: "No negative weights, as in signature refitting.",
};

/**
 * `presets` are first values, for any index that can honour them, and `omit` are options to leave out.
 * The family and k start as they last were for this dataset.
 */
export function questionForm(context, onchange, { presets = {}, omit = [] } = {}) {
  const { dataset, remembered } = context;
  const fields = Object.fromEntries(Object.entries(fieldsOf("QueryOptions")).filter(([name]) => !omit.includes(name)));
  const form = formOf(fields, changed, {
    include: pointList(context),
    exclude: pointList(context, { wholeLabels: true }),
    only: pointList(context, { wholeLabels: true }),
    only_groups: nameList,
    exclude_groups: nameList,
  });
  const { controls } = form;
  const names = Object.fromEntries(fieldsOf("BatchUpload").family.enum.map((name) => [name, sentenceCase(name)]));
  const family = segments("Family", names, remembered.family, changed);
  const about = h("span.hint");
  const tally = h("span.tally");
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
    const induced = index().kind === "induced";
    for (const [name, value] of Object.entries(presets)) controls[name].set(induced ? undefined : value);
    if (!induced) return;
    family.set(index().family);
    controls.k.set(index().k);
  }

  function describe() {
    about.textContent = FAMILIES[family.value()];
    controls.origin.element.hidden = !["flat", "simplex"].includes(family.value());
    for (const name of ["one_per_group", "only_groups", "exclude_groups"]) {
      controls[name].element.hidden = !dataset.has_groups;
    }
    controls.match_by.element.hidden = !dataset.has_dimensions;
    controls.ef.element.hidden = index().kind === "gram";
  }

  function changed() {
    describe();
    remembered.family = family.value();
    onchange();
  }

  function options() {
    const values = form.values();
    const others = Object.keys(values).filter((name) => name !== "k" && values[name] !== presets[name]);
    tally.textContent = others.length ? `${others.length} set` : "";
    remembered.k = values.k ?? remembered.k;
    return { ...values, index: index().id === "auto" ? undefined : index().id };
  }

  controls.k.set(remembered.k);
  context.events.addEventListener("indexes", () => (listIndexes(), describe()));
  listIndexes();
  suitIndex();
  describe();
  const element = h(
    ".stack",
    h(".field", h("span.name", "Family"), family.element, about),
    controls.k.element,
    indexField,
    h("details", h("summary", "More options", tally), h(".stack", form.elementsBut("k"))),
  );
  return { element, family: family.value, index, options, exclude: controls.exclude.add, highlight: form.highlight };
}
