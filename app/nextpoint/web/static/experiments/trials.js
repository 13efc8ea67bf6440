// The trial table. The server sorts and filters, so a page costs the same with any number of trials.

import { download, get } from "../api.js";
import { badge, button, debounced, fill, h, notice, own, pager, table } from "../dom.js";
import { counted, moment, setting, shown, spelled } from "../format.js";
import { action, input, select } from "../forms.js";
import { paced } from "../live.js";
import { showTrial } from "./trial.js";

export function trialsTab(live) {
  const { parameters, counts } = live.experiment;
  const numeric = parameters.find((each) => !each.values);
  const example = numeric ? `${numeric.name} > ${numeric.low ?? 0}` : `${parameters[0].name} = ${spelled(parameters[0].values[0])}`;
  const filter = input({ type: "search", class: "grow", "aria-label": "Filter", placeholder: `Filter, such as: ${example}, id < 20` });
  const state = select([["", "Every state"], ...Object.keys(counts)], "", { "aria-label": "State" });
  const query = { sort: "id", order: "descending", offset: 0 };
  const body = h("div", { "aria-busy": "true" }, h("p.empty", "Loading…"));
  const count = h("span.note", { role: "status" });

  const loader = paced(async (wanted) => {
    try {
      const page = await get(`${live.own}/trials`, { ...query, filter: filter.value, state: state.value }, live.signal);
      if (wanted()) render(page);
    } catch (error) {
      fill(body, notice(error.message, "bad"));
    }
    body.ariaBusy = null;
  }, live.signal);

  function change(changes) {
    Object.assign(query, { offset: 0 }, changes);
    loader.now();
  }

  function heading({ key, label, kind }) {
    const sorted = query.sort === key && query.order;
    const sort = () => change({ sort: key, order: sorted === "ascending" ? "descending" : "ascending" });
    return h(`th.${kind}`, { "aria-sort": sorted }, button(label, sort, "sort", { "data-key": key }));
  }

  function render({ rows, matching, metrics, problem }) {
    count.textContent = problem ? "" : counted(matching, "trial");
    if (problem) return fill(body, notice(problem, "bad"));
    const all = columns(live, metrics);
    const row = (trial) => h(trial.id === live.status.best?.id && !live.experiment.integral ? "tr.best" : "tr", all.map(({ cell }) => cell(trial)));
    const scrolled = body.querySelector(".scroll")?.scrollLeft;
    fill(
      body,
      table("Trials", all.map(heading), rows.map(row)),
      !matching && h("p.empty", filter.value || state.value ? "No trial matches." : "There are no trials yet."),
      pager(query.offset, matching, (offset) => change({ offset })),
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
  const { parameters, objectives, outcome_constraints, fidelity } = live.experiment;
  const column = (key, label, kind, content) => ({ key, label, kind, cell: (trial) => h(`td.${kind}`, content(trial)) });
  const entry = (field, name, kind) =>
    column(`${field}.${name}`, name, kind, (trial) => {
      const value = own(trial[field], name);
      return h("span", { title: spelled(value) }, setting(value));
    });
  const discounted = (trial) => {
    if (trial.state !== "completed" || trial.counts) return null;
    if (fidelity && own(trial.parameters, fidelity.parameter) !== fidelity.target) return "lower fidelity";
    return outcome_constraints.length ? "infeasible" : null;
  };
  const open = (trial) => button(String(trial.id), () => showTrial(live, trial.id), "link", { "data-key": `trial ${trial.id}`, "aria-label": `Trial ${trial.id}` });
  const metric = (name) => entry("values", name, objectives.some((each) => each.name === name) ? "number.objective" : "number");
  return [
    column("id", "Trial", "number", open),
    column("state", "State", "text", (trial) => [badge(trial.state), discounted(trial) && h("span.note", ` ${discounted(trial)}`)]),
    ...metrics.map(metric),
    ...parameters.map(({ name, values }) => entry("parameters", name, values?.some((value) => typeof value !== "number") ? "text" : "number")),
    column("cost", "Cost", "number", (trial) => shown(trial.cost, 3)),
    column("worker", "Worker", "text", (trial) => shown(trial.worker)),
    column("source", "Source", "text", (trial) => trial.source),
    column("started", "Started", "text", (trial) => h("span.note", moment(1000 * trial.started))),
  ];
}
