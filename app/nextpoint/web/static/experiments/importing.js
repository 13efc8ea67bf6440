// An experiment from a table of past results, or from another tool's export.

import { call, change, withinScope } from "../api.js";
import { fill, fold, h, notice, remark } from "../dom.js";
import { choice, group, listOf, name, words } from "../fields.js";
import { nameFrom, tableFields } from "../files.js";
import { Fault, form, submit } from "../forms.js";
import { paced } from "../live.js";
import { parameterTable } from "./settings.js";

const DIRECTIONS = [["minimize", "Lower is better"], ["maximize", "Higher is better"]];

export function importingCard(signal) {
  let columns = [];
  const named = name("Call it");
  const table = tableFields("A table, or an export", { name: named }, "CSV, Excel or Parquet; or from Optuna, Ax, Ray Tune, Weights & Biases or scikit-learn");
  const objectives = listOf("result column", () => group({ name: words("Column", { suggest: () => columns }), direction: choice("Direction", DIRECTIONS) }));
  const settings = listOf("setting column", () => words("Column", { suggest: () => columns }));
  const reading = h("div.stack", { role: "status" });

  function request() {
    const { body, query } = table.read();
    const chosen = (wanted) => objectives.read().flatMap(({ name, direction }) => (name && direction === wanted ? name : []));
    return { body, query: { ...query, minimize: chosen("minimize"), maximize: chosen("maximize"), parameter: settings.read() } };
  }

  async function propose(wanted) {
    const found = await call("POST", "v1/experiments:propose", { ...request(), signal });
    if (!wanted()) return;
    columns = found.columns;
    if (!objectives.rows.length) objectives.write(found.definition.objectives.map(({ name, direction }) => ({ name, direction })));
    fill(reading, parameterTable(found.definition), found.notices.map((text) => remark(text)));
  }
  const proposal = paced(propose, (error) => fill(reading, notice(error.message, "bad")), signal);

  function onchange({ target }) {
    const [chosen] = table.control.files;
    if (!chosen) return;
    if (target === table.control) {
      objectives.write([]);
      settings.write([]);
      named.write(withinScope(nameFrom(chosen) || "imported"));
    }
    proposal.now();
  }

  async function create() {
    const { experiment } = await change("POST", "v1/experiments:import-table", request()).catch((error) => {
      throw error.status === 409 ? new Fault(named.locate(), "there is already an experiment of this name. Choose another.") : error;
    });
    location.hash = `#/experiments/${experiment.name}`;
  }

  const fields = h("div.stack", { onchange }, table.node, objectives.node, settings.node);
  const element = form("form.stack", create, { fields: table }, fields, reading, h("div", submit("Create it from the file", "plain")));
  return Object.assign(fold("Begin from past results in a file", element), { className: "card" });
}
