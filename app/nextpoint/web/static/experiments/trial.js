// Everything about one trial, in a dialog.

import { call, get, may } from "../api.js";
import { badge, dialog, facts, h, notice, own } from "../dom.js";
import { counted, duration, moment, setting, shown, spelled } from "../format.js";
import { field, form, input, numberIn, submit } from "../forms.js";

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

export const expected = ({ mean, lower, upper }) => `${shown(mean)} (90%: ${shown(lower, 3)} to ${shown(upper, 3)})`;

export const pointFacts = (point, digits = 6) => facts(Object.entries(point).map(([name, value]) => [name, setting(value, digits)]));

export async function showTrial(live, id) {
  const content = await get(`${live.path}/trials/${id}`, {}, live.signal).then(
    (trial) => [details(live.name, trial), may("worker") && trial.state === "completed" && correction(live, trial)],
    (error) => notice(error.message, "bad"),
  );
  if (!live.signal.aborted) dialog(`Trial ${id}`, content);
}

function correction(live, { id, values }) {
  const boxes = Object.entries(values ?? {}).map(([name, value]) => [name, input({ value, required: true })]);
  async function correct(choice) {
    const typed = () => Object.fromEntries(boxes.map(([name, box]) => [name, numberIn(box, name)]));
    await call("PATCH", `${live.path}/trials/${id}`, { body: choice === "discard" ? { state: "discarded" } : { values: typed() } });
    element.closest("dialog").close();
    await live.refresh();
  }
  const buttons = h("div.tools", submit("Save", "plain"), submit("Discard the trial", "danger", { value: "discard", formnovalidate: true }));
  const element = form("form.stack", correct, h("div.row", boxes.map(([name, box]) => field(name, box))), buttons);
  return h("details", h("summary", "Correct this result"), element);
}

function details(name, trial) {
  const { values, sem, predictions, last_report, metadata, created_at, finished_at } = trial;
  const section = (title, list) => list.children.length > 0 && [h("h3", title), list];
  const each = (object, text) => facts(Object.entries(object ?? {}).map(([key, value]) => [key, text(value, key)]));
  const error = (metric) => (own(sem, metric) === undefined ? "" : ` ± ${shown(sem[metric])}`);
  return [
    h("p", badge(trial.state), " ", origin(trial)),
    trial.reason && notice(trial.reason),
    section("Result", each(values, (value, metric) => `${value}${error(metric)}`)),
    section("The model expected", each(predictions, expected)),
    last_report && section(`Last report, at step ${last_report.step}`, each(last_report.values, (value) => shown(value))),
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
    h("p", h("a.button.plain", { href: `#/experiments/${name}/why/${trial.id}` }, "Why this point")),
  ];
}
