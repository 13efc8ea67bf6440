// The page of one calibrator or conformal predictor: applying it, checking it, and its versions.

import { call, change, download, get, list, may } from "../api.js";
import { badge, card, confirm, h, table } from "../dom.js";
import { nameFrom, tableFields } from "../files.js";
import { moment, shown } from "../format.js";
import { action, form, submit } from "../forms.js";
import { redraw, redrawOnChange } from "../live.js";
import { inPageWords } from "../wording.js";
import { CALIBRATOR } from "./calibrator.js";
import { CONFORMAL, coverageField } from "./conformal.js";
import { fitCheck } from "./fits.js";
import { described, rateName } from "./kinds.js";
import { columnField, monitoringSection } from "./monitoring.js";

export async function fitPage(signal, things, name) {
  const kind = things === CONFORMAL.things ? CONFORMAL : CALIBRATOR;
  const path = `v1/${things}/${name}`;
  const [fit, { versions }, uploads] = await Promise.all([get(path, {}, signal), get(`${path}/versions`, {}, signal), list("v1/predictions", "predictions", signal)]);
  redrawOnChange(path, fit, signal);

  async function remove() {
    await confirm(`Delete ${name}?`, "All of its versions go, and programs that use it will get errors.", "Delete it");
    await change("DELETE", path);
    location.hash = "#/predictions";
  }

  const source = uploads.find((each) => each.name === fit.predictions.name);
  const origin = source ? h("a", { href: `#/predictions/${source.name}` }, source.name) : fit.predictions.name;
  const tools = h("div.tools", action("Export as JSON", () => download(`${name}.json`, `${path}/export`)), may("admin") && action("Delete", remove, "danger"));
  return [
    h("div.heading", h("div", h("h1", name), h("p.note", `Version ${fit.version}, for ${described(fit)}, fitted on `, origin)), tools),
    applyingCard(kind, fit, path),
    kind === CONFORMAL && monitoringSection(fit, path, signal),
    h("section.part", { "aria-label": "Check" }, h("h2", "Check"), h("p.note", "How it does on labelled rows."), fitCheck(kind, fit, uploads, signal)),
    h("section.part", h("h2", "Versions"), h("p.note", "Each fit under this name is kept."), versionTable(fit, versions, path)),
  ];
}

function applyingCard(kind, fit, path) {
  const fields = tableFields("A file of predictions", {
    id: columnField("id"),
    ...(fit.conditional === "group" && { group: columnField("group") }),
    ...(fit.weighted && { weight: columnField("weight") }),
    ...(kind === CONFORMAL && !fit.adapt && { alpha: coverageField(`${rateName(fit)}, %`, { value: fit.alpha }) }),
  });
  async function apply() {
    const { body, query } = fields.read();
    const options = { ...query, alpha: query.alpha === fit.alpha ? null : query.alpha, format: "csv", version: fit.version };
    await download(`${nameFrom(body)}-${fit.name}.csv`, `${path}/${kind.output}`, options, "POST", body);
  }
  const applying = form("form.stack", apply, { fields }, fields.node, h("div", submit("Apply and download")));
  return card("Apply it to new rows", `They need no labels. Name their columns as in ${fit.predictions.name}. You get their ${kind.outputName(fit)} as CSV.`, applying);
}

function versionTable(fit, versions, path) {
  async function rollBack(version) {
    await confirm(`Use version ${version}?`, "Programs that use this fit get that version at once.", "Use it");
    await call("POST", `${path}/rollback`, { body: { version } });
    redraw();
  }
  const row = ({ version, updated_at, predictions, summary }) =>
    h(
      "tr",
      h("td", { "data-label": "Version" }, shown(version)),
      h("td", { "data-label": "Fitted" }, moment(updated_at)),
      h("td", { "data-label": "On" }, predictions.name),
      h("td.wraps", inPageWords(summary)),
      h("td", version === fit.version ? badge("active") : may("worker") && action(`Use version ${version}`, () => rollBack(version))),
    );
  return h("section.card.flush.stacked", table("Versions", ["Version", "Fitted", "On", "What it does", "In use"], versions.map(row)));
}
