import { call } from "../api.js";
import { chartCard } from "../charts.js";
import { card, facts, h, notice } from "../dom.js";
import { shown } from "../format.js";
import { field, select } from "../forms.js";
import { fitSection } from "./fits.js";
import { scoreTable } from "./scores.js";

const METHODS = {
  temperature: "Temperature scaling",
  platt: "Platt scaling",
  isotonic: "Isotonic regression",
  histogram: "Histogram binning",
  label_smoothing: "Label smoothing",
  variance_scaling: "Variance scaling",
};

export function calibratorSection(context) {
  const suits = ([key]) => (key === "variance_scaling") === (context.upload.kind === "regression");
  const method = select([["auto", "The best by cross-validation"], ...Object.entries(METHODS).filter(suits)]);
  return fitSection(context, {
    title: "Calibrate",
    note: "Fit a map from the model's outputs to ones that mean what they say.",
    noun: "calibrator",
    things: "calibrators",
    fits: context.calibrators,
    fields: field("Method", method),
    settings: () => ({ method: method.value }),
    output: ["apply", "Download calibrated rows"],
    report,
  });
}

async function report(fit, rows, signal) {
  const own = rows === fit.predictions.name;
  const path = `v1/calibrators/${fit.name}`;
  const { before, after, summary, notices } = own ? fit : await call("POST", `${path}/evaluate`, { body: { predictions: rows }, signal });
  const diagram = own
    ? { path: `${path}/reliability`, query: () => ({}) }
    : { path: `v1/predictions/${rows}/reliability`, query: () => ({ calibrator: fit.name }) };
  const fitted = Object.entries(fit.parameters).filter(([, value]) => typeof value === "number");
  const tried = Object.entries(fit.candidates).sort(([, a], [, b]) => a - b);
  return h(
    "div.grid",
    chartCard({ title: "Before and after", signal, ...diagram }),
    card(
      METHODS[fit.method] ?? fit.method,
      summary,
      scoreTable("Before and after", [["Before", before], ["After", after]]),
      fitted.length > 0 && [h("h3", "Fitted"), facts(fitted.map(([name, value]) => [name, shown(value)]))],
      tried.length > 1 && [h("h3", "Cross-validated log loss"), facts(tried.map(([name, loss]) => [METHODS[name] ?? name, shown(loss)]))],
      notices.map((text) => notice(text)),
    ),
  );
}
