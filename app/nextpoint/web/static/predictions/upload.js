// One upload: its scores, its calibrators and its conformal predictors.

import { call, get, list, may } from "../api.js";
import { chartCard } from "../charts.js";
import { card, h, notice, table } from "../dom.js";
import { counted, percent, shown } from "../format.js";
import { action } from "../forms.js";
import { calibratorSection } from "./calibrator.js";
import { conformalSection } from "./conformal.js";
import { described } from "./list.js";
import { groupTable, scoreTiles } from "./scores.js";

export async function uploadPage(signal, name) {
  const path = `v1/predictions/${name}`;
  const upload = await get(path, {}, signal);
  const [scores, uploads, calibrators, predictors] = await Promise.all([
    get(`${path}/calibration`, {}, signal),
    ...["predictions", "calibrators", "conformal"].map((things) => list(`v1/${things}`, things, signal)),
  ]);
  // Fits are tried on other uploads that they could apply to.
  const classes = (each) => String(each.classes?.toSorted());
  const others = uploads.filter((each) => each.name !== name && each.kind === upload.kind && classes(each) === classes(upload));
  const context = { upload, others: others.map((each) => each.name), calibrators, signal };

  async function remove() {
    if (!confirm(`Delete the upload ${name}? What was fitted on it stays.`)) return;
    await call("DELETE", path);
    location.hash = "#/predictions";
  }

  const uncertain = scores.noise !== null;
  const diagram = uncertain && chartCard({ title: "Reliability", path: `${path}/reliability`, query: () => ({}), signal });
  return [
    h(
      "div.heading",
      h("div", h("h1", name), h("p.note", `${counted(upload.rows, "row")}: ${described(upload)}`)),
      may("admin") && action("Delete", remove, "danger"),
    ),
    scoreTiles(scores),
    [scores.summary, ...upload.notices].map((text) => notice(text)),
    h("div.grid", diagram, uncertain && reliabilityTable(scores), scores.groups && h("section.card.wide", h("h2", "By group"), groupTable(scores))),
    uncertain && calibratorSection(context),
    upload.kind !== "top_class" && conformalSection(context, predictors),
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
