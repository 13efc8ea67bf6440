// The fields of an experiment's definition, for creating one and for changing it.

import { card, fold, h } from "../dom.js";
import { choice, commaList, converted, flag, group, listOf, number, only, pairsOf, words } from "../fields.js";
import { parameterFields, references } from "./parameter.js";

const DIRECTIONS = [["minimize", "Lower is better"], ["maximize", "Higher is better"], ["target", "Near a target"]];
const LIMITS = [["<=", "at most"], [">=", "at least"]];
export const MODELS = [
  ["auto", "Automatic"],
  ["gp", "Gaussian process"],
  ["sparse_gp", "Sparse Gaussian process"],
  ["saas", "Few parameters matter (SAAS)"],
  ["embedding", "Random embedding"],
  ["neural", "Neural network"],
];
export const ACQUISITIONS = [
  ["auto", "Automatic"],
  ["random", "Random search"],
  ["grid", "Grid search"],
  ["ei", "Expected improvement"],
  ["pi", "Probability of improvement"],
  ["lcb", "Confidence bound"],
  ["expected_loss", "Expected loss"],
  ["thompson", "Thompson sampling"],
  ["knowledge_gradient", "Knowledge gradient"],
  ["entropy_search", "Entropy search"],
  ["predictive_entropy_search", "Predictive entropy search"],
  ["max_value_entropy_search", "Max-value entropy search"],
];
export const STOPPING = [["", "Never"], ["auto", "When the model sees no hope"], ["median", "Below the median"], ["successive_halving", "Successive halving"]];

/** For a conflict, which names whole parts of the definition. */
export const PARTS = { max_trials: "Most trials", max_cost: "Most cost", parameters: "Parameters", objectives: "Objectives" };

export const budgetFields = () => ({
  max_trials: number("Most trials", { placeholder: "no limit" }),
  max_cost: number("Most cost", { placeholder: "no limit" }),
});

const orEmpty = (field) => converted(field, { read: (items) => items ?? [] });
const ofKind = (kind, field) => only((typed) => typed.kind === kind, field);

function objective(index) {
  return group(
    {
      name: words("Name", { needed: true, value: index ? "" : "value" }),
      direction: choice("Direction", DIRECTIONS),
      target: only(({ direction }) => direction === "target", number("Target", { needed: true })),
      low: number("Lowest possible", { placeholder: "no limit" }),
      high: number("Highest possible", { placeholder: "no limit" }),
      threshold: number("Worst of interest", { placeholder: "any", hint: "with several objectives" }),
    },
    { layout: ({ low, high, threshold, ...main }) => h("div.contents", Object.values(main), fold("Possible range", h("div.row", low, high, threshold))) },
  );
}

function ruleFields(refer) {
  const bound = (ops) => ({ op: choice("Must be", ops), bound: number("Bound", { needed: true }) });
  const weight = () => number("Times", { needed: true, value: 1 });
  const terms = () => pairsOf("term", refer.parameter, weight, { least: 1, adding: "Add a term to the sum" });
  const members = () => commaList("Among these parameters", { needed: true, placeholder: "a, b, c" });
  return {
    outcome_constraints: listOf("limit", () => group({ metric: words("Metric", { needed: true }), ...bound(LIMITS) }), { adding: "Limit a measured result" }),
    parameter_constraints: listOf("sum", () => group({ weights: terms(), ...bound([...LIMITS, ["==", "exactly"]]) }), { adding: "Limit a sum of parameters" }),
    forbidden: listOf("forbidden combination", () => refer.conditions({ least: 1, adding: "And…" }), { adding: "Forbid a combination" }),
    at_most: listOf("ingredient limit", () => group({ parameters: members(), nonzero: number("Most above zero", { needed: true }) }), {
      adding: "Limit the number of ingredients",
    }),
  };
}

function related() {
  const sources = [["", "No other experiment"], ["auto", "Every comparable experiment"], ["named", "Those that I name"]];
  const fields = group({ kind: choice("Learn from", sources), names: ofKind("named", commaList("Their names", { needed: true })) });
  return converted(fields, {
    read: ({ kind, names }) => (kind === "auto" ? kind : (names ?? [])),
    write: (value) => (value === "auto" ? { kind: value } : value?.length ? { kind: "named", names: value } : {}),
    locate: () => [fields.typed().kind === "named" ? "names" : "kind"],
  });
}

function methodFields(refer) {
  const stops = (field) => only(({ kind }) => kind, field);
  const stopping = group({
    kind: choice("Stop trials early", STOPPING),
    min_step: stops(number("Not before step", { placeholder: "1" })),
    max_step: stops(number("Last step")),
  });
  const parameter = words("Fidelity parameter", { suggest: refer.names, placeholder: "none", hint: "one that makes a trial cheaper and rougher" });
  const fidelity = group({ parameter, target: only((typed) => typed.parameter.trim(), refer.value(parameter, "Its value that counts")) });
  return {
    model: group({ kind: choice("Model", MODELS), dimensions: ofKind("embedding", number("Dimensions")) }),
    acquisition: group({ kind: choice("Search", ACQUISITIONS), kappa: ofKind("lcb", number("Kappa", { placeholder: "growing" })) }),
    related: related(),
    early_stopping: converted(stopping, { read: (settings) => (settings.kind ? settings : undefined) }),
    fidelity: converted(fidelity, { read: (settings) => (settings.parameter ? settings : undefined) }),
  };
}

function otherFields() {
  function parse(typed) {
    const settings = JSON.parse(typed);
    if (settings?.constructor === Object) return settings;
    throw new Error("write an object, in braces.");
  }
  const control = h("textarea", { rows: 2, spellcheck: "false", placeholder: '{"seed": 1}' });
  return words("Any other fields, as JSON", { control, parse, hint: "The API page lists them." });
}

/** With a `name` field it defines a new experiment; without, it changes one. */
export function definitionFields(name) {
  const refer = references(() => parameters.rows);
  const parameters = listOf("parameter", () => parameterFields(refer), { least: 1 });
  const rules = ruleFields(refer);
  const fields = {
    ...(name ? { name } : { past_values: refer.point("earlier value", { adding: "Give a new parameter’s value in earlier trials" }) }),
    ...budgetFields(),
    tags: orEmpty(commaList("Tags", { placeholder: "none" })),
    allow_repeats: flag("Results are noisy, so the same settings may be suggested again"),
    parameters,
    objectives: listOf("objective", objective, { least: 1 }),
    ...rules,
    start: listOf("start point", () => refer.point("setting", { least: 1 })),
    ...methodFields(refer),
    other: otherFields(),
  };
  const row = (...nodes) => h("div.row", nodes);
  const folded = (...content) => Object.assign(fold(...content), { className: "card" });
  const layout = (at) =>
    h(
      "div.stack",
      card(name ? "Name and budget" : "Budget and tags", "", row(at.name, at.max_trials, at.max_cost, at.tags), at.allow_repeats),
      card("Parameters", "What you can vary.", at.parameters, at.past_values),
      card("Objectives", "What you measure. With several, the search looks for the best trade-offs.", at.objectives),
      folded("Constraints", Object.keys(rules).map((key) => at[key])),
      folded("Points to run first", h("p.note", "A point may leave parameters out."), at.start),
      folded("Methods", row(at.model, at.acquisition), row(at.related), row(at.early_stopping), row(at.fidelity), at.other),
    );
  return converted(group(fields, { layout }), { read: ({ other, ...definition }) => ({ ...definition, ...other }) });
}
