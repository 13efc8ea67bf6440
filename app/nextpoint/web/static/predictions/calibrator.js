import { call } from "../api.js";
import { chartCard } from "../charts.js";
import { card, facts, h, remark } from "../dom.js";
import { choice, group } from "../fields.js";
import { shown } from "../format.js";
import { isFittedOn, METHODS } from "./kinds.js";
import { scoreTable } from "./scores.js";

export const CALIBRATOR = {
  things: "calibrators",
  noun: "calibrator",
  title: "Calibrate",
  note: () => "Fit a map from the model's outputs to ones that mean what they say.",
  suits: (fit, { suits }) => suits.calibrators.includes(fit.method),
  output: "apply",
  outputName: () => "calibrated rows",
  fields({ upload }) {
    const methods = upload.suits.calibrators.map((method) => [method, METHODS[method] ?? method]);
    const method = choice("Method", methods.length > 1 ? [["auto", "The best by cross-validation"], ...methods] : methods);
    return group({ method }, { layout: (at) => h("div.row", at.method) });
  },
  report,
};

async function report(fit, upload, signal) {
  const own = !upload || isFittedOn(fit, upload);
  const path = `v1/calibrators/${fit.name}`;
  const { before, after, summary, notices } = own ? fit : await call("POST", `${path}/evaluate`, { body: { predictions: upload.name }, signal });
  const diagram = own
    ? { path: `${path}/reliability`, query: () => ({}) }
    : { path: `v1/predictions/${upload.name}/reliability`, query: () => ({ calibrator: fit.name }) };
  const fitted = Object.entries(fit.parameters).filter(([, value]) => typeof value === "number");
  const tried = Object.entries(fit.candidates).sort(([, a], [, b]) => a - b);
  return h(
    "div.grid",
    chartCard({ title: "Before and after", signal, ...diagram }),
    card(
      METHODS[fit.method] ?? fit.method,
      "",
      remark(summary),
      scoreTable("Before and after", [["Before", before], ["After", after]]),
      fitted.length > 0 && [h("h3", "Fitted"), facts(fitted.map(([name, value]) => [name, shown(value)]))],
      tried.length > 1 && [h("h3", "Cross-validated log loss"), facts(tried.map(([name, loss]) => [METHODS[name] ?? name, shown(loss)]))],
      notices.map((text) => remark(text)),
    ),
  );
}
