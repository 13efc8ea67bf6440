import { call, may, withinScope } from "../api.js";
import { card, h, notice } from "../dom.js";
import { counted, spelled } from "../format.js";
import { checkbox, field, form, input, isNumber, nameInput, numberIn, repeated, select, submit } from "../forms.js";

const TYPES = [["float", "Number"], ["int", "Whole number"], ["categorical", "Choice"], ["ordinal", "Ordered choice"]];
const EXAMPLE = '{"outcome_constraints": [{"metric": "purity", "op": ">=", "bound": 0.98}]}';

export function createPage() {
  const heading = h("div.heading", h("h1", "New experiment"));
  if (!may("runner")) return [heading, notice("Creating an experiment needs a token with the role runner, worker or admin.")];
  const name = nameInput(withinScope(""));
  const budget = input({ placeholder: "no limit" });
  const [parameterRows, parameters] = repeated("parameter", parameterRow);
  const [objectiveRows, objectives] = repeated("objective", objectiveRow);
  const [repeats, repeatsLabel] = checkbox("Results are noisy, so the same settings may be suggested again");
  const more = h("textarea", { rows: 4, spellcheck: "false", placeholder: EXAMPLE });
  name.toggleAttribute("data-first");

  async function create() {
    const basics = { name: name.value, max_trials: numberIn(budget, "Most trials"), allow_repeats: repeats.checked };
    const body = { ...basics, parameters: parameters(), objectives: objectives(), ...settingsIn(more) };
    const experiment = await call("POST", "v1/experiments", { body });
    location.hash = `#/experiments/${experiment.name}/run`;
  }

  const further = field("Any other fields of the definition, as JSON", more, "Constraints, fidelity, the model and so on. The API page lists them.");
  return h(
    "div.medium",
    heading,
    form(
      "form.stack",
      create,
      card("Name and budget", "", h("div.row", field("Name", name), field("Most trials", budget)), repeatsLabel),
      card("Parameters", "What you can vary.", parameterRows),
      card("Objectives", "What you measure. With several, the search looks for the best trade-offs.", objectiveRows),
      h("details.card", h("summary", "More settings"), further),
      h("div", submit("Create the experiment")),
    ),
  );
}

function settingsIn(box) {
  try {
    const settings = JSON.parse(box.value.trim() || "{}");
    if (settings?.constructor !== Object) throw new Error("it must be an object, in braces");
    return settings;
  } catch (error) {
    throw new Error(`More settings is not valid JSON: ${error.message}`);
  }
}

function parameterRow() {
  const [name, low, high, values] = Array.from({ length: 4 }, () => input({ required: true }));
  const type = select(TYPES);
  const step = input({ placeholder: "any" });
  const [log, logLabel] = checkbox("Log scale");
  const tally = h("span", "separated by commas");
  const ranged = h("fieldset.contents", field("From", low), field("To", high), field("Step", step), logLabel);
  const listed = h("fieldset.contents", field("Values", values, tally));
  const isChoice = () => type.value === "categorical" || type.value === "ordinal";

  function arrange() {
    ranged.hidden = ranged.disabled = isChoice();
    listed.hidden = listed.disabled = !isChoice();
  }

  function read() {
    const common = { name: name.value.trim(), type: type.value };
    if (isChoice()) return { ...common, values: choices(values.value) };
    const number = (box, label) => numberIn(box, `${common.name}, ${label}`);
    return { ...common, low: number(low, "from"), high: number(high, "to"), step: number(step, "step"), log: log.checked };
  }

  type.addEventListener("change", arrange);
  values.addEventListener("input", () => {
    const found = choices(values.value);
    tally.textContent = `${counted(found.length, "value")}: ${found.map(spelled).join(" | ")}`;
  });
  arrange();
  return [[field("Name", name), field("Type", type), ranged, listed], read];
}

/** Beside null and lists: numbers if all are numbers, booleans if all are booleans, and otherwise text. */
function choices(text) {
  const items = separated(text);
  const isList = (item) => item.startsWith("[") && item.endsWith("]") && isBalanced(item.slice(1, -1));
  const plain = items.filter((item) => item !== "null" && !isList(item));
  const flag = (item) => /true/i.test(item);
  const read = plain.every(isNumber) ? Number : plain.every((item) => /^(true|false)$/i.test(item)) ? flag : String;
  return items.map((item) => (item === "null" ? null : isList(item) ? choices(item.slice(1, -1)) : read(item)));
}

function isBalanced(text) {
  let depth = 0;
  return [...text].every((letter) => (depth += (letter === "[") - (letter === "]")) >= 0) && depth === 0;
}

/** Split at the commas that are outside brackets. */
function separated(text) {
  const items = [];
  const bracketed = isBalanced(text);
  for (const piece of text.split(",")) {
    items.push(bracketed && items.length && !isBalanced(items.at(-1)) ? `${items.pop()},${piece}` : piece);
  }
  return items.map((item) => item.trim()).filter(Boolean);
}

function objectiveRow(index) {
  const name = input({ required: true, value: index ? "" : "value" });
  const direction = select([["minimize", "Lower is better"], ["maximize", "Higher is better"]]);
  return [[field("Name", name), field("Direction", direction)], () => ({ name: name.value.trim(), direction: direction.value })];
}
