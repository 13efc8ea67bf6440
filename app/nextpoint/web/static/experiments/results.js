// The fields of a trial's settings and of its result.

import { own } from "../dom.js";
import { converted, group, number, text, toNumber, words } from "../fields.js";
import { range, requiredMetrics, spelled } from "../format.js";
import { Fault, select } from "../forms.js";
import { toChoice } from "./choices.js";

const SIDES = { "<": "below", ">": "above" };
// More choices than this are typed, with the first of them offered.
const MOST_LISTED = 200;

export const sideSign = (side) => Object.keys(SIDES).find((sign) => SIDES[sign] === side) ?? "";

/** `<5` is a reading past the instrument's limit. */
function toReading(typed) {
  const side = own(SIDES, typed[0]);
  return { value: toNumber(side ? typed.slice(1).trim() : typed), side };
}

const spellReading = ({ value, side }) => `${sideSign(side)}${value}`;

/** A trial's `values` and `censored` as the readings that `resultFields` shows. */
export const readingsOf = ({ values, censored }) =>
  Object.fromEntries(Object.entries(values ?? {}).map(([name, value]) => [name, { value, side: own(censored, name) }]));

/** The reverse. A required metric that is blank is not measured yet. */
export function toldOf(readings, metrics) {
  const sides = Object.entries(readings).flatMap(([name, reading]) => (reading?.side ? [[name, reading.side]] : []));
  const values = metrics.map((name) => [name, own(readings, name)?.value ?? null]);
  return { values: Object.fromEntries(values), ...(sides.length > 0 && { censored: Object.fromEntries(sides) }) };
}

export function readingFields(metrics, hint = () => null) {
  const fields = group(metrics.map((name) => [name, text(name, { parse: toReading, spell: spellReading, hint: hint(name) })]));
  function needed() {
    const readings = fields.read();
    if (Object.keys(readings).length) return readings;
    throw new Fault(fields.locate([metrics[0]]), metrics.length > 1 ? "fill in at least one result." : "fill this in.");
  }
  return { ...fields, needed };
}

/** Left out, a cost would be the seconds since the ask, which by hand may be days. */
export function costField(live) {
  // A cost budget may be set while the form is open.
  const steers = () => live.experiment.max_cost || live.experiment.fidelity;
  const cost = number("Cost", { hint: live.show("span", () => (steers() ? "needed" : "optional")) });
  function read(told) {
    if (told === undefined && steers()) throw new Fault(cost.locate(), "the search weighs costs, so give this one, or 0.");
    return told ?? 0;
  }
  return { ...converted(cost, { read }), isBlank: () => !cost.typed().trim() };
}

export const errorFields = (experiment) =>
  group(requiredMetrics(experiment).map((name) => [name, number(`Standard error of ${name}`, { placeholder: "inferred" })]));

export const noteField = () => words("Note", { maxlength: 4000, hint: "optional" });

function valueField(parameter, needed) {
  const { name, values, when } = parameter;
  const conditional = when && `blank unless ${Object.keys(when).join(" and ")} switches it on`;
  const options = { needed: needed && !when, hint: [!values && range(parameter), conditional].filter(Boolean).join("; ") };
  if (!values) return number(name, options);
  if (values.length > MOST_LISTED) {
    const parse = (typed) => (values.every((each) => typeof each === "string") ? typed : toChoice(typed, values));
    return text(name, { ...options, parse, spell: spelled, suggest: () => values.map(spelled) });
  }
  const control = select([["", ""], ...values.map((each) => [JSON.stringify(each), spelled(each)])]);
  function spell(value) {
    // A running trial may hold a choice that has since been removed.
    if (![...control.options].some((option) => option.value === JSON.stringify(value))) control.append(new Option(spelled(value), JSON.stringify(value)));
    return JSON.stringify(value);
  }
  return text(name, { ...options, control, spell, parse: (typed) => JSON.parse(typed) });
}

/** A field that is left blank leaves its parameter out. */
export const pointFields = ({ parameters }, { needed = false } = {}) => group(parameters.map((each) => [each.name, valueField(each, needed)]));
