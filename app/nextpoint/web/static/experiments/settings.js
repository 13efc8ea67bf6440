// An experiment's definition, and what an admin may do to it.

import { call, download, get, may } from "../api.js";
import { card, facts, fill, h, table } from "../dom.js";
import { goal, moment, range, spelled } from "../format.js";
import { action, field, form, input, numberIn, submit } from "../forms.js";

export function settingsTab(live) {
  const row = (parameter) => {
    const conditions = Object.entries(parameter.when ?? {}).map(([name, values]) => `${name} is ${values.map(spelled).join(" or ")}`);
    const when = conditions.length > 0 && h("div.note", `when ${conditions.join(" and ")}`);
    return h("tr", h("td", h("b", parameter.name)), h("td", parameter.type), h("td.wraps", range(parameter), when));
  };
  const save = action("Download the whole experiment as JSON", () => download(`${live.name}.json`, `${live.path}/export`));
  return h(
    "div.split",
    h(
      "div.stack",
      card("Parameters", "", table("Parameters", ["Name", "Type", "Values"], live.experiment.parameters.map(row))),
      card("Goal and methods", "", live.show("div", ({ experiment }) => methods(experiment)), save),
      methodCard(live),
    ),
    may("admin") && h("div.stack", budgetCard(live), deleteCard(live)),
  );
}

/** What the last round made of the definition. It appears once there is a model. */
function methodCard(live) {
  const place = h("div");
  const words = (value) => (Array.isArray(value) ? value.join(", ") : String(value));
  const isSet = ([, value]) => value && value.length !== 0;
  const slot = (value) => (Array.isArray(value) ? words(value) || null : Object.entries(value).filter(isSet).map(([name, each]) => (each === true ? name : `${name}: ${words(each)}`)).join("; "));
  const title = (name) => name[0].toUpperCase() + name.slice(1).replace("_", " ");
  const state = !live.experiment.integral && action("Download the fitted model as JSON", () => download(`${live.name}-model.json`, `${live.path}/model/state`));
  const show = ({ method }) => method && fill(place, card("The method in use", "", facts(Object.entries(method).map(([name, value]) => [title(name), slot(value)])), state));
  get(`${live.path}/model`, { wait: 0 }).then(show, (error) => fill(place, h("p.note", error.message)));
  return place;
}

function methods(experiment) {
  const listed = (items) => items.join("; ") || null;
  const described = (settings) => settings && Object.entries(settings).flatMap(([name, value]) => (value === null ? [] : `${name} ${value}`)).join(", ");
  const sum = (weights) => Object.entries(weights).map(([name, weight]) => `${weight} × ${name}`).join(" + ");
  return facts([
    ["Goal", goal(experiment)],
    ["Outcome constraints", listed(experiment.outcome_constraints.map(({ metric, op, bound }) => `${metric} ${op} ${bound}`))],
    ["Parameter constraints", listed(experiment.parameter_constraints.map(({ weights, op, bound }) => `${sum(weights)} ${op} ${bound}`))],
    ["Model", described(experiment.model)],
    ["Acquisition", described(experiment.acquisition)],
    ["Early stopping", described(experiment.early_stopping)],
    ["Fidelity", described(experiment.fidelity)],
    ["Integral", described(experiment.integral)],
    ["Learns from", listed(experiment.related)],
    ["Most trials", experiment.max_trials],
    ["Most cost", experiment.max_cost],
    ["Seed", experiment.seed],
    ["Created", moment(experiment.created_at)],
  ]);
}

function budgetCard(live) {
  const [trials, cost] = ["max_trials", "max_cost"].map((name) => input({ value: live.experiment[name], placeholder: "no limit" }));
  async function edit(body) {
    await call("PATCH", live.path, { body });
    await live.refresh();
  }
  async function save() {
    await edit({ max_trials: numberIn(trials, "Most trials") ?? null, max_cost: numberIn(cost, "Most cost") ?? null });
    return "Saved.";
  }
  const label = live.show("span", ({ experiment }) => (experiment.paused ? "Resume" : "Pause"));
  return card(
    "Budget",
    "While an experiment is paused, asks wait and running trials can still be told.",
    form("form.row", save, field("Most trials", trials), field("Most cost", cost), submit("Save", "plain")),
    action(label, () => edit({ paused: !live.experiment.paused })),
  );
}

function deleteCard(live) {
  const name = input({ required: true });
  async function remove() {
    if (name.value.trim() !== live.name) throw new Error(`Type ${live.name} to delete it.`);
    await call("DELETE", live.path);
    location.hash = "#/";
  }
  const fields = form("form.row", remove, field("Its name, to be sure", name), submit("Delete", "danger"));
  return card("Delete the experiment", "Its trials go with it, for good.", fields);
}
