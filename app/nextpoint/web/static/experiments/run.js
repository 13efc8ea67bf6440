// Asking and telling from forms, for experiments that are run by hand.

import { call, may } from "../api.js";
import { card, h, notice, own } from "../dom.js";
import { ago, counted, range, requiredMetrics, spelled } from "../format.js";
import { field, form, input, numberIn, select, submit } from "../forms.js";
import { expected, pointFacts } from "./trial.js";

const DONE = {
  budget: "The budget is spent. An admin can raise it under Definition.",
  exhausted: "Every point has been tried.",
  converged: "The integral has converged.",
};

export function runTab(live) {
  if (!may("runner")) return notice("Asking and telling need a token with the role runner, worker or admin.");
  return h(
    "div.split",
    h("div.stack", askCard(live), runningTrials(live)),
    may("worker") && h("div.stack", observationCard(live), importCard(live)),
  );
}

/** Sends a change. A refresh that fails after it must not look like a change that failed. */
async function post(live, route, body, query) {
  const reply = await call("POST", `${live.path}/${route}`, { body, query });
  await live.refresh().catch(() => {});
  return reply;
}

function askCard(live) {
  const count = h("input", { type: "number", min: 1, max: 256, value: 1, required: true });
  const worker = input({ value: "by hand", maxlength: 256 });
  async function ask() {
    const asked = { count: count.valueAsNumber, worker: worker.value.trim() || undefined };
    const { trials, done } = await post(live, "ask", asked);
    const reason = DONE[done] ?? (live.experiment.paused ? "The experiment is paused." : "No more can start just now.");
    if (!trials.length) throw new Error(reason);
    return `${counted(trials.length, "new trial")} below. ${trials.length < asked.count ? reason : ""}`;
  }
  const fields = form("form.row", ask, field("How many", count), field("Who runs them", worker), submit("Ask"));
  return card("Ask for the next trials", "They wait here for their results, for as long as it takes.", fields);
}

/** Cards come and go one by one, so that a refresh never clears what is being typed. */
function runningTrials(live) {
  const cards = new Map();
  const told = h("p.notice.good", { role: "status", tabindex: -1, hidden: true });
  const none = h("p.empty", "No trial is running.");
  const element = h("div.stack", told, none);

  function confirm(text) {
    Object.assign(told, { textContent: text, hidden: false });
    (element.querySelector("input") ?? told).focus();
  }

  function sync() {
    const running = new Set(live.status.running.map(({ id }) => id));
    for (const [id, each] of cards) {
      if (running.has(id)) continue;
      each.remove();
      cards.delete(id);
    }
    for (const trial of live.status.running) {
      if (!cards.has(trial.id)) cards.set(trial.id, element.appendChild(trialCard(live, trial, confirm)));
    }
    none.hidden = cards.size > 0;
  }

  live.watch("version", sync);
  sync();
  return element;
}

function trialCard(live, trial, confirm) {
  const [fields, result, errorFields] = resultFields(live.experiment, trial.predictions);
  const [settingFields, settings] = parameterFields(live.experiment, trial.parameters);
  const reason = input({ maxlength: 4000 });
  let differently = false;
  const details = h(
    "details",
    h("summary", "Standard errors, or other settings than these"),
    h("div.stack", h("div.row", errorFields), h("div.row", { oninput: () => (differently = true) }, settingFields)),
  );
  async function tell(state) {
    const body = { state, ...(state === "completed" ? result() : {}), reason: reason.value.trim() || undefined };
    if (differently) body.parameters = settings();
    await post(live, `trials/${trial.id}/tell`, body);
    confirm(`Trial ${trial.id} is ${state}.`);
  }
  const other = (label, value, title) => submit(label, "plain", { value, title, formnovalidate: true });
  const buttons = h(
    "div.tools",
    submit("Tell", "primary", { value: "completed" }),
    other("It failed", "failed", "These settings do not work, and the model should learn that"),
    other("Abandon", "abandoned", "It was not run; the point will be offered again"),
  );
  const note = `${trial.worker ? `For ${trial.worker}, asked` : "Asked"} ${ago(trial.created_at, live.status.now)}.`;
  const content = form("form.stack", tell, h("div.row", fields, field("Note", reason, "optional")), details, buttons);
  return card(`Trial ${trial.id}`, note, h("div.recipe", pointFacts(trial.parameters)), content);
}

function resultFields(experiment, predictions) {
  const metrics = requiredMetrics(experiment);
  const values = metrics.map(() => input({ required: true }));
  const errors = metrics.map(() => input({ placeholder: "inferred" }));
  const cost = input();
  const numbers = (boxes) => Object.fromEntries(metrics.map((name, index) => [name, numberIn(boxes[index], name)]));
  const hint = (name) => own(predictions, name) && `expected ${expected(predictions[name])}`;
  return [
    [metrics.map((name, index) => field(name, values[index], hint(name))), field("Cost", cost, "optional")],
    () => ({ values: numbers(values), sem: numbers(errors), cost: numberIn(cost, "Cost") }),
    metrics.map((name, index) => field(`Standard error of ${name}`, errors[index])),
  ];
}

/** Starting from `point`, if there is one. A field that is left blank leaves its parameter out. */
function parameterFields(experiment, point) {
  const controls = experiment.parameters.map((parameter) => {
    const { name, values, when } = parameter;
    const [value, required] = [own(point, name), !when && !point];
    const choices = values && [["", ""], ...values.map((each, index) => [index, spelled(each)])];
    const chosen = values?.findIndex((each) => JSON.stringify(each) === JSON.stringify(value));
    const control = values ? select(choices, chosen, { required }) : input({ required, value });
    const read = () => (values ? values[control.value] : numberIn(control, name));
    const hint = [!values && range(parameter), when && `blank unless ${Object.keys(when).join(" and ")} switches it on`];
    return { name, read, label: field(name, control, hint.filter(Boolean).join("; ")) };
  });
  return [controls.map(({ label }) => label), () => Object.fromEntries(controls.map(({ name, read }) => [name, read()]))];
}

function observationCard(live) {
  const [settingFields, settings] = parameterFields(live.experiment);
  const [fields, result] = resultFields(live.experiment);
  async function add() {
    const { trials } = await post(live, "observations", { observations: [{ parameters: settings(), ...result() }] });
    element.reset();
    return `Stored as trial ${trials[0].id}.`;
  }
  const element = form("form.stack", add, h("div.row", settingFields), h("div.row", fields), h("div", submit("Add the result", "plain")));
  return card("Add a result of your own", "For settings that you chose yourself. It does not count against the budget.", element);
}

/** The server's advice, in this form's words. */
const reworded = (text) =>
  text
    .replace("add ?ids=own&repeats=keep", "choose “My own” and “Keep as replicates”")
    .replace("add ?ids=trials", "choose “Trials’ ids”")
    .replace("add ?repeats=keep", "choose “Keep as replicates”");

function importCard(live) {
  const file = h("input", { type: "file", required: true });
  const ids = select([["auto", "Judge by the settings"], ["trials", "Trials’ ids"], ["own", "My own"]]);
  const repeats = select([["auto", "Skip"], ["keep", "Keep as replicates"]]);
  async function send() {
    const query = { ids: ids.value, repeats: repeats.value };
    const { trials, notices } = await post(live, "observations", file.files[0], query).catch((error) => {
      throw Object.assign(error, { message: reworded(error.message) });
    });
    element.reset();
    return [`${counted(trials.length, "trial")} read.`, ...notices.map(reworded)].join("\n");
  }
  const options = h("div.row", field("The table’s ids", ids), field("Rows stored before", repeats));
  const element = form("form.stack", send, field("A CSV, Excel or Parquet file", file), options, h("div", submit("Import", "plain")));
  return card("Import a table", "Past results, or the exported trials with their results filled in. All rows are stored, or none.", element);
}
