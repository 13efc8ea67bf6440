// The trials that wait for results. What is typed on a card stays until it is saved or dismissed, and a card that has
// been dealt with keeps its place, so that no other moves under the pointer.

import { get, may } from "../api.js";
import { differences, sendResults } from "../changes.js";
import { button, card, confirm, fill, fold, h, notice, own, remark } from "../dom.js";
import { group } from "../fields.js";
import { ago, counted, requiredMetrics } from "../format.js";
import { action, drafts, form, submit } from "../forms.js";
import { persist } from "../live.js";
import { costField, errorFields, noteField, pointFields, readingFields, toldOf } from "./results.js";
import { expected, pointFacts, showTrial, undo } from "./trial.js";

export function runningTrials(live, planButton) {
  const cards = new Map();
  const none = h("p.empty", "No trial is running.");
  const list = h("div.stack");
  const typed = () => [...cards.values()].filter((each) => each.isReady());
  const tools = h("div.tools", form("form.action", tellAll, submit("Tell all that are filled in", "plain")), planButton);

  async function tellAll() {
    const ready = typed();
    if (!ready.length) throw new Error("Type a result on a trial first.");
    let told = 0;
    for (const each of ready) told += await each.tell();
    if (told < ready.length) throw new Error(`${told} of ${ready.length} were saved. The others say why not.`);
    return `${counted(told, "result")} saved.`;
  }

  function remove(id) {
    cards.get(id).remove();
    cards.delete(id);
  }

  function add(trial) {
    if (cards.has(trial.id)) return;
    const next = () => [...cards.values()].find((each) => each.isOpen())?.querySelector("input").focus({ preventScroll: true });
    cards.set(trial.id, list.appendChild(trialCard(live, trial, { next, dismiss: () => remove(trial.id) })));
  }

  function sync() {
    const running = new Set(live.status.running.map(({ id }) => id));
    live.status.running.forEach(add);
    for (const [id, each] of cards) if (!each.follow(running.has(id))) remove(id);
    none.hidden = running.size > 0;
    tools.hidden = !none.hidden;
  }

  live.watch("version", sync);
  sync();
  // What was typed, before a reload, for a trial that has ended since.
  for (const id of drafts(draftsOf(live)).filter((id) => !cards.has(Number(id)))) {
    persist(() => get(`${live.path}/trials/${id}`, {}, live.signal), live.signal).then(add).then(sync, () => {});
  }
  const clearFinished = () => [...cards].forEach(([id, each]) => each.isFinished() && remove(id));
  return Object.assign(h("div.stack", list, none, tools), { clearFinished });
}

const draftsOf = (live) => `${live.experiment.uid}/trial/`;

function trialCard(live, trial, { next, dismiss }) {
  const { experiment } = live;
  const metrics = requiredMetrics(experiment);
  const hint = (name) => own(trial.predictions, name) && `expected ${expected(trial.predictions[name])}`;
  const parts = { values: readingFields(metrics, hint), cost: costField(live), reason: noteField(), sem: errorFields(experiment), parameters: pointFields(experiment) };
  const layout = (at) =>
    h("div.stack", h("div.row", at.values, at.cost, at.reason), fold("Standard errors, or other settings than these", h("div.row", at.sem), h("div.row", at.parameters)));
  const fields = group(parts, { layout });
  parts.parameters.write(trial.parameters);
  /** open; sending; finished, by this card; or lost, to someone else while something was typed. */
  let stage = "open";

  function result(state) {
    const body = { state, reason: parts.reason.read() };
    // Nothing was run, so nothing need have been spent.
    if (state !== "abandoned" || !parts.cost.isBlank()) body.cost = parts.cost.read();
    if (state === "abandoned") return body;
    const parameters = parts.parameters.read();
    if (Object.keys(differences(trial.parameters, parameters)).length) body.parameters = parameters;
    if (state === "completed") return { ...body, ...toldOf(parts.values.needed(), metrics), sem: parts.sem.read() };
    // A failed trial has no result, but what was typed is not to be lost.
    const typed = Object.entries(parts.values.typed()).filter(([, text]) => text.trim());
    return typed.length ? { ...body, metadata: { "typed before it failed": Object.fromEntries(typed) } } : body;
  }

  async function tell(state = "completed") {
    const body = result(state);
    if (state === "failed" && !may("worker")) await confirm(`Mark trial ${trial.id} as failed?`, "With your role, this cannot be undone.", "Mark it as failed");
    const before = stage;
    stage = "sending";
    const told = await sendResults("POST", `${live.path}/trials/${trial.id}/tell`, { body }).finally(() => (stage = before));
    finish(told);
    await live.changed();
    next();
  }

  function finish(told) {
    const reopen = async () => {
      await undo(live, told);
      enter("open");
      entry.keep();
      await live.changed();
    };
    const later = told.unmeasured?.length ? ` Fill in ${told.unmeasured.join(" and ")} later, under Trials.` : "";
    const undoable = ["failed", "abandoned"].includes(told.state);
    const offer = undoable ? may("worker") && action("Undo", reopen) : button("Open", () => showTrial(live, trial.id));
    enter("finished", h("div.tools.receipt", notice(`Trial ${trial.id} is ${told.state}.${later}`, "good"), offer), told.warnings?.map((text) => remark(text, "warm")));
  }

  function lose() {
    const drop = () => {
      entry.forget();
      dismiss();
    };
    const words = notice(`Trial ${trial.id} is no longer running, and what is typed here may not be saved.`, "warm");
    enter("lost", h("div.tools.receipt", words, button("See what it holds", () => showTrial(live, trial.id)), button("Dismiss", drop)));
  }

  function enter(entered, ...words) {
    stage = entered;
    controls.disabled = buttons.hidden = stage === "finished";
    fill(receipt, words).hidden = !words.length;
  }

  /** Whether the card is still wanted. */
  function follow(isRunning) {
    if (stage === "lost" && isRunning) enter("open");
    if (stage !== "open" || isRunning) return true;
    if (entry.isTouched()) lose();
    return stage === "lost";
  }

  const other = (label, value, title) => submit(label, "plain", { value, title });
  const buttons = h(
    "div.tools",
    submit("Tell", "primary", { value: "completed" }),
    other("It failed", "failed", "These settings do not work, and the model should learn that"),
    other("Abandon", "abandoned", "It was not run; the point will be offered again"),
  );
  const controls = h("fieldset.stack", fields.node, buttons);
  const entry = form("form.stack", tell, { fields, draft: draftsOf(live) + trial.id }, controls);
  const receipt = h("div.stack", { role: "status", hidden: true });
  const note = [`Asked for ${ago(trial.created_at, live.status.now)}`, trial.worker].filter(Boolean).join(" · ");
  return Object.assign(card(`Trial ${trial.id}`, note, h("div.recipe", pointFacts(live, trial.parameters, 5)), entry, receipt), {
    follow,
    tell: () => entry.run("completed"),
    isOpen: () => stage === "open",
    isFinished: () => stage === "finished",
    isReady: () => stage === "open" && Object.values(parts.values.typed()).some((text) => text.trim()),
  });
}
