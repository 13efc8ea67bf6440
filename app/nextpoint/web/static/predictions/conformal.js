import { call } from "../api.js";
import { chartCard } from "../charts.js";
import { h, notice, tile } from "../dom.js";
import { counted, percent, shown } from "../format.js";
import { field, input, numberIn, select } from "../forms.js";
import { fitSection } from "./fits.js";

const CLASS_SCORES = [["lac", "Smallest sets (lac)"], ["aps", "Adaptive (aps)"], ["raps", "Adaptive, regularised (raps)"]];
const REGRESSION_SCORES = [["", "Automatic"], ["absolute", "One width (absolute)"], ["normalized", "Scaled by std (normalized)"], ["cqr", "From the bounds (cqr)"]];
// No name of a calibrator starts so.
const SPLIT = "(split)";

export function conformalSection(context, fits) {
  const { upload, calibrators } = context;
  const coverage = input({ value: 90, required: true });
  const score = select(upload.classes ? CLASS_SCORES : REGRESSION_SCORES);
  const conditional = select([["", "Overall"], upload.classes && ["class", "In each class"], upload.groups && ["group", "In each group"]].filter(Boolean));
  const usable = calibrators.filter((fit) => fit.predictions.name !== upload.name && fit.kind === upload.kind);
  const calibrator = select([["", "None"], [SPLIT, "Fit one on half the rows"], ...usable.map(({ name }) => name)]);

  function settings() {
    const wanted = numberIn(coverage, "Coverage");
    if (!(wanted >= 1 && wanted < 100)) throw new Error("Coverage is a percentage from 1 to below 100, such as 90.");
    return {
      // Rounded, so that 99.9 gives the decimal 0.001: the threshold's rank is exact in it.
      alpha: Number(((100 - wanted) / 100).toFixed(12)),
      score: score.value || null,
      conditional: conditional.value || null,
      calibrator: calibrator.value === SPLIT ? {} : calibrator.value || null,
    };
  }

  return fitSection(context, {
    title: "Conformal prediction",
    note: `Turn each prediction into ${upload.classes ? "a set of classes" : "an interval"} that holds the truth at the rate you choose.`,
    noun: "conformal",
    things: "conformal",
    fits,
    fields: [field("Coverage, %", coverage), field("Score", score), field("Guarantee", conditional), field("Calibrator first", calibrator)],
    settings,
    output: ["predict", upload.classes ? "Download the sets" : "Download the intervals"],
    report,
  });
}

async function report(fit, rows, signal) {
  const path = `v1/conformal/${fit.name}`;
  const found = await call("POST", `${path}/evaluate`, { body: { predictions: rows }, signal });
  const size = found.mean_size === null ? "unbounded" : shown(found.mean_size, 3);
  const threshold = fit.conditional ? `by ${fit.conditional}` : fit.bounded ? shown(fit.threshold) : "unbounded";
  return [
    h(
      "div.tiles",
      tile("Coverage", percent(found.coverage), `target ${percent(found.target)}`),
      fit.classes ? tile("Mean set size", size, `of ${fit.classes.length} classes`) : tile("Mean width", size, "of the intervals"),
      fit.classes && tile("Empty sets", shown(found.empty_sets), `of ${counted(found.rows, "row")}`),
      tile("Threshold", threshold, `${fit.score}, from ${counted(fit.rows, "row")}`),
    ),
    notice([found.holds ? fit.summary : found.summary, ...fit.notices, ...found.notices].join(" "), found.holds && fit.bounded ? "info" : "bad"),
    chartCard({
      title: fit.classes ? "Coverage and set sizes" : "Coverage",
      path: `${path}/coverage`,
      query: (width) => ({ predictions: rows, width }),
      signal,
    }),
  ];
}
