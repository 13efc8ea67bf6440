// Everything about one trial, in a dialog.

import { get, may } from "../api.js";
import { differences, patch, sendResults } from "../changes.js";
import { badge, dialog, facts, fill, fold, h, notice, own, remark } from "../dom.js";
import { group, number } from "../fields.js";
import { counted, duration, moment, requiredMetrics, shown, spelled } from "../format.js";
import { action, form, submit } from "../forms.js";
import { pointFields, readingFields, readingsOf, sideSign, toldOf } from "./results.js";

const LABELS = { state: "State", values: "Result", parameters: "Settings", cost: "Cost" };

export function origin({ source, observations_seen, fallback_reason, retry_of }) {
  if (retry_of != null) return `A second try at trial ${retry_of}.`;
  const origins = {
    model: `Chosen by the model, after ${counted(observations_seen, "result")}.`,
    initial: "Part of the starting design, which spreads trials out before there is a model.",
    manual: "Imported, not asked for.",
    queued: "Queued by a user.",
    fallback: `A space-filling point, since ${fallback_reason}.`,
  };
  return origins[source] ?? source;
}

export function expected({ mean, lower, upper }) {
  const write = (value) => shown(value, 3, 10 * (upper - lower) || 0);
  return `${write(mean)} (90%: ${write(lower)} to ${write(upper)})`;
}

export const pointFacts = (live, point, digits) => facts(Object.entries(point).map(([name, value]) => [name, live.setting(name, value, digits)]));

/** The correction that leads back to before a trial failed, was abandoned or was discarded. */
function wayBack({ state, corrections }) {
  if (state === "discarded") return { state: (corrections.at(-1)?.state ?? "completed").replace("abandoned", "running") };
  const { state: earlier = "running", values, censored, sem } = corrections.findLast((each) => ["completed", "stopped"].includes(each.state)) ?? {};
  return { state: earlier, values, censored, sem };
}

export function undo(live, trial) {
  return patch(`${live.path}/trials/${trial.id}`, wayBack(trial), trial, { guarded: ["state"], labels: LABELS });
}

export async function showTrial(live, id) {
  const content = h("div.stack");
  const show = (trial) => fill(content, details(live, trial), changes(live, trial, changed), whyLink(live, trial));
  async function changed(trial, { stay } = {}) {
    if (stay) show(trial).querySelector("button")?.focus();
    else element.close();
    await live.changed();
  }
  await get(`${live.path}/trials/${id}`, {}, live.signal).then(show, (error) => fill(content, notice(error.message, "bad")));
  const element = !live.signal.aborted && dialog(`Trial ${id}`, content);
}

const whyLink = (live, { id }) => h("p", h("a.button.plain", { href: `#/experiments/${live.name}/why/${id}` }, "Why this point"));

function changes(live, trial, changed) {
  const { state, source, unmeasured } = trial;
  const undoable = ["failed", "abandoned", "discarded"].includes(state) && (source !== "manual" || wayBack(trial).state !== "running");
  const takeBack = async () => changed(await undo(live, trial), { stay: true });
  return [
    may("runner") && state === "completed" && unmeasured?.length > 0 && completion(live, trial, changed),
    may("worker") && undoable && action(`Undo: it is not ${state}`, takeBack),
    may("worker") && ["completed", "stopped", "failed"].includes(state) && correction(live, trial, changed),
  ];
}

function completion(live, { id, unmeasured }, changed) {
  const readings = readingFields(unmeasured);
  const fields = group({ values: readings });
  async function tell() {
    const told = readings.needed();
    await changed(await sendResults("POST", `${live.path}/trials/${id}/tell`, { body: toldOf(told, Object.keys(told)) }), { stay: true });
  }
  return [h("h3", "Not measured yet"), form("form.row", tell, { fields, draft: `${live.experiment.uid}/blanks/${id}` }, fields.node, submit("Fill in", "plain"))];
}

function correction(live, trial, changed) {
  const path = `${live.path}/trials/${trial.id}`;
  const metrics = [...new Set([...Object.keys(trial.values ?? {}), ...requiredMetrics(live.experiment)])];
  const layout = (at) => h("div.stack", h("div.row", at.values, at.cost), fold("The settings that were used", h("div.row", at.parameters)));
  const fields = group({ values: readingFields(metrics), cost: number("Cost"), parameters: pointFields(live.experiment) }, { layout });
  fields.write({ values: readingsOf(trial), cost: trial.cost, parameters: trial.parameters });
  const before = fields.read();

  async function correct(choice) {
    if (choice === "discard") return changed(await patch(path, { state: "discarded" }, trial, { guarded: ["state", "values"], labels: LABELS }), { stay: true });
    const now = fields.read();
    const body = differences(before, now);
    if (body.values) {
      const retyped = differences(before.values, now.values);
      Object.assign(body, toldOf(retyped, Object.keys(retyped)));
    }
    // The state is guarded too: a new value would bring back a trial that someone has discarded.
    const guarded = ["state", ...Object.keys(body).filter((key) => key in LABELS)];
    await changed(Object.keys(body).length ? await patch(path, body, trial, { guarded, labels: LABELS }) : trial);
  }
  const buttons = h("div.tools", submit("Save", "plain"), submit("Discard the trial", "danger", { value: "discard" }));
  return fold("Correct this result", form("form.stack", correct, { fields }, fields.node, buttons));
}

function details(live, trial) {
  const { values, sem, predictions, last_report, metadata, created_at, finished_at } = trial;
  const section = (title, list) => list.children.length > 0 && [h("h3", title), list];
  const each = (object, text) => facts(Object.entries(object ?? {}).map(([key, value]) => [key, text(value, key)]));
  const error = (metric) => (own(sem, metric) === undefined ? "" : ` ± ${shown(sem[metric])}`);
  return [
    h("p", badge(trial.state), " ", origin(trial)),
    trial.reason && notice(trial.reason),
    trial.warnings?.map((text) => remark(text, "warm")),
    section("Result", each(values, (value, metric) => `${sideSign(own(trial.censored, metric))}${value}${error(metric)}`)),
    section("The model expected", each(predictions, expected)),
    last_report && section(`Last report, at step ${last_report.step}`, each(last_report.values, (value, metric) => live.measured(metric, value))),
    section("Parameters", each(trial.parameters, spelled)),
    section("Metadata", each(metadata, (value) => (typeof value === "string" ? value : JSON.stringify(value)))),
    section(
      "Run",
      facts([
        ["Worker", trial.worker],
        ["Started", moment(created_at)],
        ["Took", finished_at && trial.source !== "manual" ? duration((new Date(finished_at) - new Date(created_at)) / 1000) : null],
        ["Cost", trial.cost],
        ["Corrections", trial.corrections.length || null],
      ]),
    ),
  ];
}
