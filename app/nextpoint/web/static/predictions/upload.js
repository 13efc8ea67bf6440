// One upload: its scores, its calibrators and its conformal predictors.

import { change, get, list, may } from "../api.js";
import { chartCard } from "../charts.js";
import { card, confirm, h, remark, table } from "../dom.js";
import { counted, percent, shown } from "../format.js";
import { action } from "../forms.js";
import { redrawOnChange } from "../live.js";
import { CALIBRATOR } from "./calibrator.js";
import { CONFORMAL } from "./conformal.js";
import { fitSection } from "./fits.js";
import { described } from "./kinds.js";
import { groupTable, scoreTiles } from "./scores.js";

export async function uploadPage(signal, name) {
  const path = `v1/predictions/${name}`;
  const upload = await get(path, {}, signal);
  const [scores, uploads, calibrators, predictors] = await Promise.all([
    get(`${path}/calibration`, {}, signal),
    ...["predictions", "calibrators", "conformal"].map((things) => list(`v1/${things}`, things, signal)),
  ]);
  const context = { upload, uploads, calibrators, signal };
  redrawOnChange(path, upload, signal);

  async function remove() {
    await confirm(`Delete the upload ${name}?`, "What was fitted on it stays.", "Delete it");
    await change("DELETE", path);
    location.hash = "#/predictions";
  }

  const uncertain = scores.noise !== null;
  const diagram = uncertain && chartCard({ title: "Reliability", path: `${path}/reliability`, query: () => ({}), signal });
  return [
    h(
      "div.heading",
      h("div", h("h1", name), h("p.note", `${counted(upload.rows, "row")}: ${described(upload)}${upload.level ? `, with ${percent(upload.level)} bounds` : ""}`)),
      may("admin") && action("Delete", remove, "danger"),
    ),
    scoreTiles(scores),
    [scores.summary, ...upload.notices].map((text) => remark(text)),
    h("div.grid", diagram, uncertain && reliabilityTable(scores), scores.groups && h("section.card.wide", h("h2", "By group"), groupTable(scores))),
    upload.suits.calibrators.length > 0 && fitSection(CALIBRATOR, calibrators, context),
    upload.suits.scores.length > 0 && fitSection(CONFORMAL, predictors, context),
  ];
}

function reliabilityTable({ bins, levels, kind }) {
  const cells = (...values) => h("tr", values.map((value) => h("td.number", value)));
  const interval = ({ lower, upper }) => `${percent(lower)} to ${percent(upper)}`;
  const headings = levels
    ? ["Level", "Coverage", "95% interval", "Mean width"]
    : ["Bin", "Rows", "Claimed", kind === "top_label" ? "Right" : "Positive", "95% interval"];
  const rows = levels
    ? levels.map((level) => cells(percent(level.nominal), percent(level.coverage), interval(level), shown(level.mean_width)))
    : bins
        .filter(({ count }) => count)
        .map((bin) => cells(`${bin.low.toFixed(2)}–${bin.high.toFixed(2)}`, shown(bin.count), percent(bin.confidence), percent(bin.accuracy), interval(bin)));
  return card("The numbers behind it", "What the model claimed, and what happened.", table("Reliability", headings.map((each) => h("th.number", each)), rows));
}
