// The model's view: why it chose a trial, where it believes the optimum is, and whether it has been right.

import { get } from "../api.js";
import { badge, button, fill, h, notice, own } from "../dom.js";
import { requiredMetrics } from "../format.js";
import { form, input, labelled, select, submit } from "../forms.js";
import { paced } from "../live.js";
import { keepApart } from "./overview.js";
import { expected, origin, pointFacts } from "./trial.js";

const MOST_SLICES = 12;

export function whyTab(live, wanted) {
  const { objectives, parameters, integral } = live.experiment;
  const metrics = requiredMetrics(live.experiment);
  const metric = select(metrics);
  // Null is the best trial, seen with everything that is known now.
  let trial = wanted === undefined ? live.status.newest_suggested : Number(wanted);
  const cut = () => ({ metric: metric.value, trial });

  const varying = parameters.filter(({ values, low, high, prior }) => prior || (values ? values.length > 1 : low < high));
  const names = varying.map(({ name }) => name);
  const one = select([["", `The first ${MOST_SLICES}`], ...names]);
  const pick = names.length > MOST_SLICES && labelled("Parameters", one);
  const slices = live.chart("slices", "Slices", { wide: true, options: () => ({ ...cut(), x: one.value }), controls: pick });
  one.addEventListener("change", slices.now);
  const contour = names.length > 1 && contourChart(live, varying, cut);
  const optimum = !integral && objectives.length === 1 && live.chart("optimum", "Belief over the optimum", { wide: true });
  const forecasts = !integral && forecastsChart(live, metric);
  metric.addEventListener("change", () => [slices, contour, forecasts].forEach((chart) => chart && chart.now()));

  const about = h("div.stack");
  const number = input({ inputmode: "numeric", size: 6, pattern: "\\d{1,15}", value: trial, "aria-label": "Trial" });
  async function load(stillWanted) {
    const found = trial === null ? live.status.best : await get(`${live.path}/trials/${trial}`, {}, live.signal);
    if (stillWanted()) fill(about, story(found, trial === null, live));
  }
  const describe = paced(load, (error) => fill(about, notice(error.message, "bad")), live.signal);

  function choose(id) {
    trial = id;
    number.value = id ?? "";
    history.replaceState(null, "", `#/experiments/${live.name}/why${id === null ? "" : `/${id}`}`);
    [describe, slices, contour].forEach((part) => part && part.now());
  }

  const step = (label, text, by) => {
    const move = () => choose(Math.min(Math.max((trial ?? live.status.best?.id ?? 0) + by, 0), live.status.last_trial));
    return button(text, move, "plain", { "aria-label": label });
  };
  const chooser = form(
    "form.controls",
    () => choose(number.value ? Number(number.value) : null),
    h("span.label", "Trial"),
    step("Previous trial", "‹", -1),
    number,
    step("Next trial", "›", 1),
    submit("Show", "plain"),
    button("Newest suggestion", () => choose(live.status.newest_suggested)),
    button("Best, with all results", () => choose(null)),
    metrics.length > 1 && labelled("Metric", metric),
  );
  live.watch("version", describe.soon);
  describe.now();
  return h("div.grid", h("section.card.wide.stack", chooser, about), slices, contour, optimum, forecasts);
}

function story(trial, isBest, live) {
  if (!trial || (isBest && live.experiment.integral)) return h("p.note", "Choose a trial to see what the model knew when it was asked for.");
  const outcomes = Object.entries(trial.predictions ?? {}).map(([name, prediction]) => {
    const value = own(trial.values, name);
    const held = value >= (prediction.lower ?? -Infinity) && value <= (prediction.upper ?? Infinity);
    const came = value !== undefined && [" It came to ", h("b", live.measured(name, value)), `, ${held ? "inside" : "outside"} that interval.`];
    return h("span", " It expected ", h("b", name), ` to be ${expected(prediction)}.`, came);
  });
  return [h("p", h("b", `Trial ${trial.id} `), badge(trial.state), " ", origin(trial), outcomes), h("div.best", pointFacts(live, trial.parameters))];
}

function contourChart(live, varying, cut) {
  // Ranges make better contours than choices do, and a conditional parameter may be switched off.
  const rank = ({ values, when }) => 2 * Boolean(when) + Boolean(values);
  const [first, second] = varying.toSorted((a, b) => rank(a) - rank(b));
  const [x, y] = [first, second].map((chosen) => select(varying.map(({ name }) => name), chosen.name));
  const options = () => ({ ...cut(), x: x.value, y: y.value });
  const card = live.chart("contour", "Contour", { wide: true, options, controls: [labelled("Across", x), labelled("Up", y)] });
  keepApart(x, y, card.now);
  return card;
}

function forecastsChart(live, metric) {
  const check = select([["", "Forecasts, once there are any"], ["leave_one_out", "Leave one out"]]);
  const options = () => ({ metric: metric.value, check: check.value });
  const card = live.chart("forecasts", "Did the predictions hold?", { wide: true, options, controls: labelled("Check", check) });
  check.addEventListener("change", card.now);
  return card;
}
