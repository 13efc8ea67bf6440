// Confirming which column of a dropped file holds what.

import { call, withinScope } from "../api.js";
import { card, fill, fold, h, notice, remark, table } from "../dom.js";
import { flag, group, name, words } from "../fields.js";
import { nameFrom, tableOptions } from "../files.js";
import { counted, shown } from "../format.js";
import { form, select, submit } from "../forms.js";
import { paced } from "../live.js";
import { ROLES } from "../wording.js";
import { coverageField } from "./conformal.js";
import { described } from "./kinds.js";
import { store } from "./storing.js";

const HOLDS = [["", "Not used"], ...Object.entries(ROLES)];
// A column that neither the server nor the user has placed yet.
const OPEN = "open";
const BY_CLASS = ["probabilities", "logits"];
// Each preview sends the whole file. Past this size only the first is made.
const PREVIEW_BYTES = 20 * 2 ** 20;

export function columnsCard(file, signal) {
  const named = name("Name", { value: withinScope(nameFrom(file) || "predictions") });
  const prefix = words("Prefix before class names");
  const { sheet, ...others } = tableOptions();
  const reading = group({ positive: words("Positive class", { placeholder: "1 or true" }), sheet, ...others });
  const claim = coverageField("Coverage that the bounds claim, %", { needed: true, value: 0.1 });
  const [drop, multilabel] = [flag("Skip incomplete rows"), flag("A row may have several classes, written as cat|dog")];
  const verdict = h("div", { role: "status" }, notice("Reading the file…"));
  const listing = h("div.columns");
  let roles = new Map();
  let edited = false;
  const hasBounds = () => [...roles.values()].some(({ value }) => value === "lower");
  claim.node.hidden = true;

  function query() {
    const options = { ...reading.read(), missing: drop.read() ? "drop" : null, multilabel: multilabel.read() || null };
    if (hasBounds()) options.level = Number((1 - claim.read()).toFixed(12));
    if (!edited) return options;
    // The server would guess at a column that is not mentioned.
    for (const [column, { value: role }] of roles) if (role !== OPEN) (options[role || "ignore"] ??= []).push(column);
    for (const role of BY_CLASS) {
      if (!prefix.typed() || !options[role]?.every((column) => column.startsWith(prefix.typed()))) continue;
      options[`${role}_prefix`] = prefix.typed();
      delete options[role];
    }
    return options;
  }

  function listColumns(columns) {
    roles = new Map(columns.map(({ name }) => [name, select([[OPEN, "To be detected"], ...HOLDS], OPEN, { "aria-label": `What ${name} holds` })]));
    const row = ({ name, examples }) => h("tr", h("td", h("b", name)), h("td", roles.get(name)), h("td.note", examples.join("   ")));
    fill(listing, table("Columns", ["Column", "Holds", "First cells"], columns.map(row)));
    prefix.write();
  }

  /** Gives each open column the role that the server found. So naming the truth is often all that it takes. */
  function placeColumns(found) {
    const start = found.probabilities_prefix ?? found.logits_prefix;
    if (start) prefix.write(start);
    const given = (column) => Object.keys(ROLES).find((role) => [found[role]].flat().includes(column));
    const prefixed = (column) => BY_CLASS.find((role) => found[`${role}_prefix`] && column.startsWith(start));
    for (const [column, control] of roles) {
      if (control.value === OPEN) control.value = given(column) ?? prefixed(column) ?? "";
      control.querySelector(`[value=${OPEN}]`)?.remove();
    }
  }

  async function preview(wanted) {
    const reply = await call("POST", `v1/predictions/${withinScope("preview")}/preview`, { query: query(), body: file, signal });
    if (!wanted()) return;
    const { columns, reading, problem } = reply;
    if (!edited) listColumns(columns);
    if (reading) placeColumns(reading.columns);
    claim.node.hidden = !hasBounds();
    if (problem) return fill(verdict, remark(problem, "bad"));
    const dropped = reading.dropped ? ` ${counted(reading.dropped, "incomplete row")} will be skipped.` : "";
    fill(verdict, notice(`Reads as ${shown(reading.rows)} rows: ${described(reading)}.${dropped}`, "good"), reading.notices.map((text) => remark(text)));
  }
  const previews = paced(preview, (error) => fill(verdict, notice([...(error.labels ?? []), error.message].join(": "), "bad")), signal);

  function changed({ target }) {
    if (target === named.control) return;
    if (target === sheet.control) [edited, roles] = [false, new Map()];
    else edited ||= target === prefix.control || listing.contains(target);
    // Only a class can have several columns, so any other role moves.
    if (listing.contains(target) && !["", OPEN, ...BY_CLASS].includes(target.value)) {
      for (const other of roles.values()) if (other !== target && other.value === target.value) other.value = "";
    }
    claim.node.hidden = !hasBounds();
    if (file.size <= PREVIEW_BYTES || !edited) previews.now();
    else fill(verdict);
  }

  async function upload() {
    const name = named.read();
    await store(`v1/predictions/${name}`, { query: query(), body: file }, `Replace the upload ${name}?`, "Its rows go. What was fitted on them stays as it is.");
    location.hash = `#/predictions/${name}`;
  }

  const options = fold("How to read the file", h("div.row", prefix.node, reading.node), multilabel.node);
  const element = form("form.stack", upload, listing, claim.node, options, drop.node, verdict, h("div.row", named.node, submit("Upload and score")));
  element.addEventListener("change", changed);
  previews.now();
  return card("Confirm the columns", file.name, element);
}
