// The scores of a set of predictions, and how they are shown.

import { h, table, tile } from "../dom.js";
import { percent, shown } from "../format.js";

const number = (value) => shown(value, 3);
// Field, name, how to write it, and what it means.
const SCORES = [
  ["accuracy", "Accuracy", percent, "of the most probable answer"],
  ["ece", "Calibration error", number, "ECE; lower is better"],
  ["mce", "Worst bin", number, "MCE; lower is better"],
  ["brier", "Brier score", number, "lower is better"],
  ["log_loss", "Log loss", number, "in nats; lower is better"],
  ["rmse", "RMSE", number, "of the mean"],
  ["mae", "MAE", number, "of the mean"],
  ["coverage", "Coverage", percent, "of the intervals"],
  ["mean_width", "Mean width", number, "of the intervals"],
  ["calibration_error", "Calibration error", number, "over all levels"],
  ["crps", "CRPS", number, "lower is better"],
];

const present = (scores) => SCORES.filter(([key]) => scores[key] != null);

export const scoreTiles = (scores) =>
  h("div.tiles", present(scores).map(([key, name, write, note]) => tile(name, write(scores[key]), note)));

/** Several sets of scores side by side. `sets` are pairs of a heading and scores. */
export function scoreTable(label, sets) {
  const row = ([key, name, write]) => h("tr", h("td", name), sets.map(([, scores]) => h("td.number", write(scores[key]))));
  return table(label, ["Score", ...sets.map(([heading]) => h("th.number", heading))], present(sets[0][1]).map(row));
}

export function groupTable(scores) {
  const columns = present(scores);
  const row = ([name, group]) =>
    h("tr", h("td", name), h("td.number", shown(group.rows)), columns.map(([key, , write]) => h("td.number", write(group[key]))));
  const headings = ["Rows", ...columns.map(([, name]) => name)].map((name) => h("th.number", name));
  return table("Scores by group", ["Group", ...headings], Object.entries(scores.groups).map(row));
}
