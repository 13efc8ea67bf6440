// The trial table. The server sorts and filters, so a page costs the same with any number of trials.

import { download, get } from "../api.js";
import { badge, button, debounced, fill, h, notice, own, pager, table } from "../dom.js";
import { counted, moment, shown, spelled } from "../format.js";
import { action, input, select } from "../forms.js";
import { paced } from "../live.js";
import { addressOptions, keepInAddress } from "../session.js";
import { sideSign } from "./results.js";
import { showTrial } from "./trial.js";

const USUAL = { filter: "", state: "", sort: "trial.id", order: "descending", offset: 0 };

export function trialsTab(live) {
  const { parameters, counts, objectives, outcome_constraints } = live.experiment;
  const numeric = parameters.find((each) => !each.values);
  const example = numeric ? `${numeric.name} > ${numeric.low ?? 0}` : `${parameters[0].name} = ${spelled(parameters[0].values[0])}`;
  const mark = objectives.length > 1 ? " or pareto" : outcome_constraints.length ? " or infeasible" : "";
  const query = addressOptions(USUAL);
  const filter = input({ type: "search", class: "grow", value: query.filter, "aria-label": "Filter", placeholder: `Filter, such as: ${example} and id < 20${mark}` });
  const state = select([["", "Every state"], ...Object.keys(counts)], query.state, { "aria-label": "State" });
  const body = h("div", { "aria-busy": "true" }, h("p.empty", "Loading…"));
  const count = h("span.note", { role: "status" });

  async function load(wanted) {
    const page = await get(`${live.own}/trials`, query, live.signal);
    if (wanted()) render(page);
    body.ariaBusy = null;
  }
  const loader = paced(load, (error) => (fill(body, notice(error.message, "bad")).ariaBusy = null), live.signal);

  function change(changes) {
    if (live.signal.aborted) return;
    keepInAddress(Object.assign(query, { offset: 0, filter: filter.value, state: state.value }, changes), USUAL);
    loader.now();
  }

  function heading({ key, label, kind }) {
    const sorted = query.sort === key && query.order;
    const sort = () => change({ sort: key, order: sorted === "ascending" ? "descending" : "ascending" });
    return h(`th.${kind}`, { "aria-sort": sorted }, button(label, sort, "sort", { "data-key": key }));
  }

  function render({ rows, matching, metrics, front, problem, why_none }) {
    count.textContent = problem ? "" : counted(matching, "trial");
    if (problem) return fill(body, notice(problem, "bad"));
    const all = columns(live, metrics);
    const isBest = ({ id }) => id === live.status.best?.id && objectives.length === 1 && !live.experiment.integral;
    const row = (trial) => h(front.includes(trial.id) ? "tr.best.front" : isBest(trial) ? "tr.best" : "tr", all.map(({ cell }) => cell(trial)));
    const scrolled = body.querySelector(".scroll")?.scrollLeft;
    fill(
      body,
      table("Trials", all.map(heading), rows.map(row)),
      !matching && h("p.empty", why_none ?? (state.value ? `No trial is ${state.value}.` : "There are no trials yet.")),
      pager(Number(query.offset), matching, (offset) => change({ offset })),
    );
    body.querySelector(".scroll").scrollLeft = scrolled;
  }

  const save = (format, label) =>
    action(label, () => download(`${live.name}.${format}`, `${live.path}/trials`, { format, state: state.value }), "plain", {
      title: "Every trial in the chosen state, whatever the filter",
    });
  filter.addEventListener("input", debounced(change));
  state.addEventListener("change", () => change());
  live.watch("version", loader.soon);
  loader.now();
  return h("section.card.flush", h("div.tools", filter, state, count, save("csv", "Export CSV"), save("parquet", "Parquet")), body);
}

function columns(live, metrics) {
  const { parameters, objectives, fidelity } = live.experiment;
  const column = (key, label, kind, content) => ({ key, label, kind, cell: (trial) => h(`td.${kind}`, content(trial)) });
  const entry = (field, name, kind) =>
    column(`${field}.${name}`, name, kind, (trial) => {
      const value = own(trial[field], name);
      const text = field === "values" ? sideSign(own(trial.censored, name)) + live.measured(name, value) : live.setting(name, value);
      return h("span", { title: spelled(value) }, text);
    });
  const discounted = (trial) => {
    if (trial.state !== "completed") return null;
    if (fidelity && own(trial.parameters, fidelity.parameter) !== fidelity.target) return "lower fidelity";
    return trial.feasible === false ? "infeasible" : trial.unmeasured?.length ? "incomplete" : null;
  };
  const open = (trial) => button(String(trial.id), () => showTrial(live, trial.id), "link", { "data-key": `trial ${trial.id}`, "aria-label": `Trial ${trial.id}` });
  const metric = (name) => entry("values", name, objectives.some((each) => each.name === name) ? "number.objective" : "number");
  return [
    column("trial.id", "Trial", "number", open),
    column("trial.state", "State", "text", (trial) => [badge(trial.state), discounted(trial) && h("span.note", ` ${discounted(trial)}`)]),
    ...metrics.map(metric),
    ...parameters.map(({ name, values }) => entry("parameters", name, values?.some((value) => typeof value !== "number") ? "text" : "number")),
    column("trial.cost", "Cost", "number", (trial) => shown(trial.cost, 3)),
    column("trial.worker", "Worker", "text", (trial) => shown(trial.worker)),
    column("trial.source", "Source", "text", (trial) => trial.source),
    column("trial.started", "Started", "text", (trial) => h("span.note", moment(1000 * trial.started))),
  ];
}
