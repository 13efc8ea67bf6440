import { button, facts, fold, h, notice, own, remark, tile } from "../dom.js";
import { ago, moment, shown } from "../format.js";
import { form, labelled, select, submit } from "../forms.js";
import { progress } from "./list.js";
import { pointFields } from "./results.js";
import { expected, pointFacts, showTrial } from "./trial.js";

const DONE = { budget: "its budget is spent", exhausted: "every point has been tried", converged: "it has converged" };

export function overviewTab(live) {
  const { objectives, integral } = live.experiment;
  const names = objectives.map(({ name }) => name);
  const several = names.length > 1;
  const metric = select(names);
  const scale = select([["auto", "Automatic"], ["linear", "Linear"], ["log", "Logarithmic"]]);
  const options = () => ({ metric: metric.value, scale: scale.value });
  const chart = (name, title, more) => live.chart(name, title, { options, ...more });

  const curves = chart("curves", "Learning curves");
  const revealCurves = () => (curves.hidden = !live.status.has_curves);
  live.watch("has_curves", revealCurves);
  revealCurves();
  const charts = integral
    ? [chart("integral", "The integral", { wide: true }), chart("timeline", "Workers", { wide: true })]
    : [
        ...(several ? [paretoChart(live, names, scale), chart("hypervolume", "Hypervolume")] : []),
        chart("progress", "Best so far by trial"),
        chart("cost", "Best so far by cost"),
        chart("parallel", "Parallel coordinates", { wide: true }),
        chart("importance", "Importance"),
        curves,
        chart("timeline", "Workers"),
      ];
  const controls = h("div.controls", { onchange: () => charts.forEach((each) => each.now()) }, several && labelled("Objective", metric), labelled("Axis", scale));

  return [
    h("div.tiles", integral ? integralTiles(live) : live.show("div.contents", (status) => bestTile(live, status)), live.show("div.contents", usualTiles)),
    live.show("div", ({ experiment: { advice, state } }) => advice?.stop && state !== "done" && remark(advice.reason)),
    !integral && h("div.lead", live.show("div.best", ({ best }) => best && bestPoint(live, best, several && names[0])), controls),
    h("div.grid", charts),
    !integral && recommendation(live),
  ];
}

function paretoChart(live, names, scale) {
  const [x, y] = [select(names, names[0]), select(names, names[1])];
  const controls = names.length > 2 && [labelled("Across", x), labelled("Up", y)];
  const card = live.chart("pareto", "Pareto front", { options: () => ({ x: x.value, y: y.value, scale: scale.value }), controls });
  keepApart(x, y, card.now);
  return card;
}

/** Two selects with the same options never agree: the other one moves on. */
export function keepApart(first, second, changed) {
  for (const [moved, other] of [[first, second], [second, first]]) {
    moved.addEventListener("change", () => {
      if (moved.value === other.value) other.selectedIndex = moved.selectedIndex ? 0 : 1;
      changed();
    });
  }
}

function bestTile(live, { best, experiment }) {
  const { name } = experiment.objectives[0];
  const none = experiment.counts.completed ? "no result counts yet" : "no result yet";
  const link = best && button(`trial ${best.id}`, () => showTrial(live, best.id), "link", { "data-key": "best" });
  return tile(`Best ${name}`, live.measured(name, own(best?.values, name), 5), link ?? none);
}

const bestPoint = (live, best, objective) => [
  h("span.label", objective ? `Best ${objective} at` : "Best at"),
  facts(Object.entries(best.parameters).slice(0, 12).map(([name, value]) => [name, live.setting(name, value)])),
];

/** The model's own choice, which is read only once someone looks. */
function recommendation(live) {
  const held = pointFields(live.experiment);
  let fixed = {};
  function render(best, error) {
    if (!best?.recommended) return error ? notice(error.message, "bad") : remark(best.detail ?? "There is no model yet.");
    const { parameters, predictions } = best.recommended;
    const outcomes = Object.entries(predictions).map(([name, each]) => h("span", " It expects ", h("b", name), ` to be ${expected(each)}.`));
    return [h("div.recipe", pointFacts(live, parameters, 5)), h("p", outcomes)];
  }
  const answer = live.reading("div.stack", "best", () => ({ fixed: Object.keys(fixed).length ? JSON.stringify(fixed) : null }), render);
  function recommend() {
    fixed = held.read();
    answer.now();
  }
  const context = form("form.row", recommend, { fields: held }, held.node, submit("Recommend", "plain"));
  const element = fold("What the model recommends", answer, h("p.note", "For a given context, fill in the settings that you cannot choose."), context);
  element.addEventListener("toggle", () => element.open && answer.now());
  return Object.assign(element, { className: "card" });
}

function usualTiles(status) {
  const { counts, max_trials, max_cost, cost_spent, updated_at, done, state } = status.experiment;
  const total = counts.completed + counts.running + counts.failed + counts.stopped;
  const trials = max_trials ? [shown(status.asked), h("small", ` of ${shown(max_trials)}`)] : shown(total);
  return [
    tile("Trials", trials, progress(status)),
    tile("Active workers", shown(status.workers), `${shown(counts.running)} running`),
    tile("Cost", [shown(cost_spent), max_cost && h("small", ` of ${shown(max_cost)}`)], "as told, or in seconds"),
    tile("Last activity", ago(updated_at, status.now), state === "done" ? `done: ${DONE[done] ?? done}` : moment(updated_at)),
  ];
}

function integralTiles(live) {
  const logs = live.experiment.integral.log_values;
  const label = logs ? "Log of the integral" : "Integral";
  // The chart below says why there is none.
  const element = live.reading("div.contents", "integral", () => ({}), (found) => {
    const [mean, lower, upper] = ["mean", "lower", "upper"].map((name) => found?.[logs ? `log_${name}` : name]);
    if (mean == null) return tile(label, "–", "no estimate yet");
    const write = (value) => shown(value, 3, upper - lower || Math.abs(mean) / 1000);
    const error = found.relative_error == null ? "" : `, ±${shown(100 * found.relative_error, 2)}%`;
    return tile(label, write(mean), `95%: ${write(lower)} to ${write(upper)}${error}`);
  });
  element.now();
  return element;
}
