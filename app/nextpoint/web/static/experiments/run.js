// Asking and telling from forms, for experiments that are run by hand.

import { change, download, may } from "../api.js";
import { sendResults } from "../changes.js";
import { card, fold, h, notice } from "../dom.js";
import { choice, converted, flag, group, number, words } from "../fields.js";
import { tableFields } from "../files.js";
import { counted, requiredMetrics } from "../format.js";
import { action, form, submit } from "../forms.js";
import { inPageWords } from "../wording.js";
import { pointFields, readingFields, toldOf } from "./results.js";
import { runningTrials } from "./running.js";

const DONE = {
  budget: "The budget is spent. An admin can raise it under Definition.",
  exhausted: "Every point has been tried.",
  fixed_exhausted: "Every point with these settings has been tried.",
  converged: "The integral has converged.",
};

export function runTab(live) {
  if (!may("runner")) return notice("Asking and telling need a token with the role runner, worker or admin.");
  const plan = () => download(`${live.name}-plan.csv`, `${live.path}/trials`, { state: "running", format: "csv", columns: "plan" });
  const running = runningTrials(live, action("Download the plan", plan, "plain", { title: "A sheet to fill in at the bench, and to import afterwards" }));
  return h(
    "div.split",
    h("div.stack", askCard(live, running), running),
    may("worker") && h("div.stack", observationCard(live), importCard(live)),
  );
}

const orNothing = (field) => converted(field, { read: (value) => (Object.keys(value).length ? value : undefined) });

function askCard(live, running) {
  const flags = group(live.experiment.parameters.map(({ name }) => [name, flag(name)]));
  const shared = converted(flags, { read: (ticked) => Object.keys(ticked).filter((name) => ticked[name]), locate: () => [] });
  const layout = (at) =>
    h(
      "div.stack",
      h("div.row", at.count, at.worker, submit("Ask")),
      fold(
        "Hold or share settings",
        h("h3", "Held at a value of yours"),
        h("div.row", at.fixed),
        h("h3", "One value for all of these trials, chosen by the model"),
        h("div.tools.checks", at.shared),
      ),
    );
  const count = number("How many", { needed: true, value: 1, inputmode: "numeric" });
  const worker = words("Who runs them", { value: "by hand", maxlength: 256 });
  const fields = group({ count, worker, fixed: orNothing(pointFields(live.experiment)), shared: orNothing(shared) }, { layout });

  async function ask() {
    const body = fields.read();
    const { trials, done } = await change("POST", `${live.path}/ask`, { body });
    running.clearFinished();
    await live.changed();
    const reason = DONE[done] ?? (live.experiment.paused ? "The experiment is paused." : "No more can start just now.");
    if (!trials.length) throw new Error(reason);
    return `${counted(trials.length, "new trial")} below. ${trials.length < body.count ? reason : ""}`;
  }
  const hint = "They wait here for their results. Leave a result blank to fill it in later, and write <5 for a reading past a limit.";
  return card("Ask for the next trials", hint, form("form.stack", ask, { fields }, fields.node));
}

function observationCard(live) {
  const metrics = requiredMetrics(live.experiment);
  const readings = readingFields(metrics);
  const layout = (at) => h("div.stack", h("div.row", at.parameters), h("div.row", at.values, at.cost));
  const parts = { parameters: pointFields(live.experiment, { needed: true }), values: readings, cost: number("Cost", { hint: "optional" }) };
  const fields = converted(group(parts, { layout }), { locate: (path) => path.slice(2) });

  async function add() {
    const observation = { ...fields.read(), ...toldOf(readings.needed(), metrics) };
    const { trials } = await sendResults("POST", `${live.path}/observations`, { body: { observations: [observation] } });
    fields.write({});
    await live.changed();
    return [`Stored as trial ${trials[0].id}.`, ...(trials[0].warnings ?? []).map(inPageWords)].join("\n");
  }
  const entry = form("form.stack", add, { fields, draft: `${live.experiment.uid}/own` }, fields.node, h("div", submit("Add the result", "plain")));
  return card("Add a result of your own", "For settings that you chose yourself. It does not count against the budget.", entry);
}

function importCard(live) {
  const fields = tableFields("A CSV, Excel or Parquet file", {
    ids: choice("The table’s ids", [["auto", "Judge by the settings"], ["trials", "Trials’ ids"], ["own", "My own"]]),
    repeats: choice("Rows stored before", [["auto", "Skip"], ["keep", "Keep as replicates"]]),
  });
  async function send() {
    const { trials, notices } = await sendResults("POST", `${live.path}/observations`, fields.read());
    fields.clear();
    fields.write({});
    await live.changed();
    return [`${counted(trials.length, "trial")} read.`, ...notices.map(inPageWords)].join("\n");
  }
  const entry = form("form.stack", send, { fields }, fields.node, h("div", submit("Import", "plain")));
  return card("Import a table", "Past results, or the plan with its results filled in. All rows are stored, or none.", entry);
}
