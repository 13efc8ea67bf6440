// A conformal predictor in use: the labels that arrive later, and whether its coverage holds.

import { change, get, may } from "../api.js";
import { chartCard } from "../charts.js";
import { card, h, remark, table, tile, update } from "../dom.js";
import { words } from "../fields.js";
import { tableFields } from "../files.js";
import { counted, percent, shown } from "../format.js";
import { form, submit } from "../forms.js";
import { persist, poll, POLL_SECONDS } from "../live.js";
import { inPageWords, ROLES } from "../wording.js";
import { sizeTile } from "./conformal.js";
import { rateName } from "./kinds.js";

export function monitoringSection(fit, path, signal) {
  const state = h("div.stack");
  const chart = Object.assign(chartCard({ title: "Coverage over time", path: `${path}/coverage`, query: (width) => ({ width }), signal }), { hidden: true });
  let rows = 0;

  async function refresh() {
    const found = await get(`${path}/coverage`, {}, signal, POLL_SECONDS);
    update(state, found.rows ? figures(fit, found) : h("p.note", "No label has arrived yet."));
    chart.hidden = !found.rows;
    if (found.rows !== rows) chart.soon();
    rows = found.rows;
  }
  persist(refresh, signal).catch(() => {}); // The poll says what is wrong.
  poll(refresh, signal);

  const purpose = `Whether its coverage holds, by the labels that arrive later.${fit.adapt ? " Its threshold follows them." : ""}`;
  return h("section.part", { "aria-label": "In use" }, h("h2", "In use"), h("p.note", purpose), state, chart, may("runner") && labelsCard(fit, path, refresh));
}

function figures(fit, found) {
  const part = (noun, parts) => {
    const row = ([name, each]) => h("tr", h("td", name), [shown(each.rows), percent(each.coverage), percent(each.recent?.coverage)].map((text) => h("td.number", text)));
    const headings = [noun, ...["Rows", rateName(fit), "Lately"].map((text) => h("th.number", text))];
    return parts && h("section.card.flush", table(`Coverage by ${noun.toLowerCase()}`, headings, Object.entries(parts).slice(0, 100).map(row)));
  };
  return [
    h(
      "div.tiles",
      tile(rateName(fit), percent(found.coverage), `target ${percent(found.target)}, over ${counted(found.rows, "row")}`),
      found.recent && tile("Lately", percent(found.recent.coverage), `the last ${counted(found.recent.rows, "row")}`),
      sizeTile(fit, found.mean_size),
      tile("Drift alarm", found.alarm ? "raised" : "quiet", found.alarm ? `after ${counted(found.alarm_at, "row")}` : ""),
    ),
    remark(found.summary, found.alarm ? "bad" : "info"),
    h("div.grid", part("Group", found.by_group), part("Class", found.by_class)),
  ];
}

/** The server finds the columns that are named as they were for the fit, or as is usual. */
export const columnField = (role) => words(ROLES[role], { placeholder: "detected", hint: "the name of its column" });

function labelsCard(fit, path, refresh) {
  const labels = tableFields("A file of labels", { label: columnField("label"), id: columnField("id") });
  async function observe() {
    const { observed, repeated, unknown, notices } = await change("POST", `${path}/observe`, labels.read());
    labels.clear();
    await refresh().catch(() => {});
    const counts = [`${counted(observed, "label")} taken.`, repeated && `${shown(repeated)} had come before.`, unknown.length && `${counted(unknown.length, "id")} had no answer.`];
    return [counts.filter(Boolean).join(" "), ...notices.map(inPageWords)].join("\n");
  }
  const needs = `Rows with the model’s outputs and the truth${fit.remember ? ", or only the id and the truth of rows that it has answered" : ""}.`;
  return card("Add labels", needs, form("form.stack", observe, { fields: labels }, labels.node, h("div", submit("Observe", "plain"))));
}
