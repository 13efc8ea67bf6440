// An experiment's definition, and what an admin may do to it.

import { change, download, may } from "../api.js";
import { differences, patch } from "../changes.js";
import { card, confirm, dialog, facts, h, remark, table } from "../dom.js";
import { choice, group, words } from "../fields.js";
import { tableFields } from "../files.js";
import { capitalised, counted, goal, moment, percent, range, spelled } from "../format.js";
import { action, Fault, form, submit } from "../forms.js";
import { ACQUISITIONS, budgetFields, MODELS, PARTS, STOPPING } from "./definition.js";

const conditions = (rule) => Object.entries(rule).map(([name, values]) => `${name} is ${values.map(spelled).join(" or ")}`).join(" and ");

export function parameterTable({ parameters }) {
  const row = (parameter) => {
    const { name, type, when, guess, confidence, descriptors } = parameter;
    const notes = [
      when && `when ${conditions(when)}`,
      guess !== undefined && `guess: ${spelled(guess)}, with ${confidence ?? "medium"} confidence`,
      descriptors && counted(Object.keys(descriptors).length, "descriptor"),
    ];
    return h("tr", h("td", h("b", name)), h("td", type), h("td.wraps", range(parameter), notes.map((note) => note && h("div.note", note))));
  };
  return table("Parameters", ["Name", "Type", "Values"], parameters.map(row));
}

export function settingsTab(live) {
  const save = action("Download the whole experiment as JSON", () => download(`${live.name}.json`, `${live.path}/export`));
  const edit = may("admin") && h("div", h("a.button.plain", { href: `#/experiments/${live.name}/edit` }, "Change the definition"));
  return h(
    "div.split",
    h(
      "div.stack",
      card("Parameters", "", parameterTable(live.experiment), edit),
      card("Goal and methods", "", live.show("div", ({ experiment }) => methods(experiment)), save),
      methodCard(live),
    ),
    may("admin") && h("div.stack", budgetCard(live), candidatesCard(live), deleteCard(live)),
  );
}

/** What the last round made of the definition. It appears once there is a model. */
function methodCard(live) {
  const said = (value) => (Array.isArray(value) ? value.join(", ") : String(value));
  const isSet = ([, value]) => value && value.length !== 0;
  const settings = (value) => Object.entries(value).filter(isSet).map(([name, each]) => (each === true ? plain(name) : `${plain(name)}: ${said(each)}`));
  const slot = ([name, value]) => [capitalised(plain(name)), (Array.isArray(value) ? plain(said(value)) : settings(value).join("; ")) || null];
  const save = () => download(`${live.name}-model.json`, `${live.path}/model/state`);

  function render(model, error) {
    if (!model?.method) return h("p.note", error?.message);
    const weights = Object.entries(model.related_weights ?? {}).sort(([, a], [, b]) => b - a);
    const relative = ([name, weight]) => [h("a", { href: `#/experiments/${name}` }, name), percent(weight)];
    return card(
      "The method in use",
      "",
      facts(Object.entries(model.method).map(slot)),
      weights.length > 0 && [h("h3", "The weight of each experiment that it learns from"), facts(weights.map(relative))],
      !live.experiment.integral && action("Download the fitted model as JSON", save),
    );
  }
  const element = live.reading("div", "model", () => ({ wait: 0 }), render);
  element.now();
  return element;
}

const plain = (name) => name.replaceAll("_", " ");

/** A method as its form names it, and those of its settings that are not automatic. */
function chosen(kinds, { kind, ...settings }) {
  const isSet = ([, value]) => value != null && value !== "auto";
  const label = kinds.find(([each]) => each === kind)?.[1] ?? plain(kind);
  return [label, ...Object.entries(settings).filter(isSet).map(([name, value]) => `${plain(name)} ${value}`)].join(", ");
}

function stopping({ kind, min_step, max_step, min_trials, reduction_factor }) {
  const own = { median: { min_trials }, successive_halving: { reduction_factor } }[kind];
  return chosen(STOPPING, { kind, not_before_step: min_step, last_step: max_step, ...own });
}

function methods(experiment) {
  const listed = (items) => items?.join("; ") || null;
  const point = (settings) => Object.entries(settings).map(([name, value]) => `${name} = ${spelled(value)}`).join(", ");
  const possible = ({ name, low, high }) => (low == null && high == null ? [] : `${name} from ${low ?? "−∞"} to ${high ?? "∞"}`);
  const described = (settings) => settings && Object.entries(settings).flatMap(([name, value]) => (value === null ? [] : `${plain(name)} ${value}`)).join(", ");
  const sum = (weights) => Object.entries(weights).map(([name, weight]) => `${weight} × ${name}`).join(" + ");
  return facts([
    ["Goal", goal(experiment)],
    ["Possible results", listed(experiment.objectives.flatMap(possible))],
    ["Outcome constraints", listed(experiment.outcome_constraints.map(({ metric, op, bound }) => `${metric} ${op} ${bound}`))],
    ["Parameter constraints", listed(experiment.parameter_constraints.map(({ weights, op, bound }) => `${sum(weights)} ${op} ${bound}`))],
    ["Forbidden", listed(experiment.forbidden?.map(conditions))],
    ["Above zero", listed(experiment.at_most?.map(({ parameters, nonzero }) => `at most ${nonzero} of ${parameters.join(", ")}`))],
    ["Run first", listed(experiment.start?.map(point))],
    ["Model", chosen(MODELS, experiment.model)],
    ["Search", chosen(ACQUISITIONS, experiment.acquisition)],
    ["Early stopping", experiment.early_stopping && stopping(experiment.early_stopping)],
    ["Fidelity", described(experiment.fidelity)],
    ["Integral", described(experiment.integral)],
    ["Learns from", experiment.related === "auto" ? "every comparable experiment" : listed(experiment.related)],
    ["Most trials", experiment.max_trials],
    ["Most cost", experiment.max_cost],
    ["Seed", experiment.seed],
    ["Created", moment(experiment.created_at)],
  ]);
}

function budgetCard(live) {
  const fields = group(budgetFields());
  let seen;
  function show({ max_trials, max_cost }) {
    seen = { max_trials, max_cost };
    fields.write(seen);
  }
  async function save() {
    show(await patch(live.path, differences(seen, fields.read()), seen, { labels: PARTS }));
    await live.changed();
    return "Saved.";
  }
  async function pause() {
    await change("PATCH", live.path, { body: { paused: !live.experiment.paused } });
    await live.changed();
  }
  show(live.experiment);
  return card(
    "Budget",
    "While an experiment is paused, asks wait and running trials can still be told.",
    form("form.row", save, { fields }, fields.node, submit("Save", "plain")),
    action(live.show("span", ({ experiment }) => (experiment.paused ? "Resume" : "Pause")), pause),
  );
}

function candidatesCard(live) {
  const names = live.experiment.parameters.filter(({ type }) => type === "categorical").map(({ name }) => [name, name]);
  if (!names.length) return null;
  const fields = tableFields("A table of candidates", { parameter: choice("For the parameter", names) });
  async function replace() {
    const { body, query: { parameter, ...query } } = fields.read();
    await confirm(`Replace the choices of ${parameter}?`, "Past results still count, also those of choices that the table lacks.", "Replace them");
    const path = `${live.path}/parameters/${encodeURIComponent(parameter)}/candidates`;
    const { count, descriptors, notices } = await change("PUT", path, { body, query });
    // In a dialog, since a new definition gets a new page.
    dialog("The table has been read", h("p", `${parameter} has ${counted(count, "choice")}, with ${counted(descriptors.length, "descriptor")}.`), notices.map((text) => remark(text)));
    await live.changed();
  }
  const layout = "The first column names up to 100,000 choices. Each column of numbers is a descriptor of them.";
  return card("Choices from a table", layout, form("form.stack", replace, { fields }, fields.node, h("div", submit("Upload", "plain"))));
}

function deleteCard(live) {
  const name = words("Its name, to be sure");
  async function remove() {
    if (name.read() !== live.name) throw new Fault(name.locate(), `type ${live.name} to delete it.`);
    await change("DELETE", live.path);
    location.hash = "#/";
  }
  return card("Delete the experiment", "Its trials go with it, for good.", form("form.row", remove, name.node, submit("Delete", "danger")));
}
