// Confirming which column of a dropped file holds what.

import { call, withinScope } from "../api.js";
import { card, fill, h, notice, table } from "../dom.js";
import { counted, shown } from "../format.js";
import { checkbox, field, form, input, nameInput, select, submit } from "../forms.js";
import { paced } from "../live.js";
import { described } from "./list.js";

const ROLES = [
  ["", "Not used"],
  ["label", "The truth"],
  ["probabilities", "A class's probability"],
  ["logits", "A class's logit"],
  ["predicted", "The predicted class"],
  ["confidence", "Its confidence"],
  ["mean", "The predicted mean"],
  ["std", "Its standard deviation"],
  ["lower", "A lower bound"],
  ["upper", "An upper bound"],
  ["group", "A group"],
];
const BY_CLASS = ["probabilities", "logits"];
// Each preview sends the whole file. Past this size only the first is made.
const PREVIEW_BYTES = 20 * 2 ** 20;

export function columnsCard(file, uploads, signal) {
  const stem = file.name.replace(/(\.\w+)?(\.gz)?$/, "").replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "").slice(0, 100);
  const name = nameInput(withinScope(stem || "predictions"));
  const [sheet, encoding, prefix, positive] = [input(), input({ placeholder: "detected" }), input(), input({ placeholder: "1 or true" })];
  const decimal = select([["", "Detected"], ["point", "Point"], ["comma", "Comma"]]);
  const [drop, dropLabel] = checkbox("Skip incomplete rows");
  const verdict = h("div", { role: "status" }, notice("Reading the file…"));
  const listing = h("div.columns");
  let roles = new Map();
  let edited = false;

  function query() {
    const options = { sheet: sheet.value, encoding: encoding.value, decimal: decimal.value, positive: positive.value };
    if (drop.checked) options.missing = "drop";
    if (!edited) return options;
    for (const [column, { value: role }] of roles) if (role) (options[role] ??= []).push(column);
    for (const role of BY_CLASS) {
      if (!prefix.value || !options[role]?.every((column) => column.startsWith(prefix.value))) continue;
      options[`${role}_prefix`] = prefix.value;
      delete options[role];
    }
    return options;
  }

  function listColumns({ columns, reading }) {
    const found = reading?.columns ?? {};
    prefix.value = found.probabilities_prefix ?? found.logits_prefix ?? "";
    const named = (column) => ROLES.find(([role]) => [found[role]].flat().includes(column))?.[0];
    const prefixed = (column) => BY_CLASS.find((role) => found[`${role}_prefix`] && column.startsWith(prefix.value));
    roles = new Map(columns.map(({ name }) => [name, select(ROLES, named(name) ?? prefixed(name), { "aria-label": `What ${name} holds` })]));
    const row = ({ name, examples }) => h("tr", h("td", h("b", name)), h("td", roles.get(name)), h("td.note", examples.join("   ")));
    fill(listing, table("Columns", ["Column", "Holds", "First cells"], columns.map(row)));
  }

  const preview = paced(async (wanted) => {
    try {
      const reply = await call("POST", `v1/predictions/${withinScope("preview")}/preview`, { query: query(), body: file, signal });
      if (!wanted()) return;
      if (!edited) listColumns(reply);
      const { reading, problem } = reply;
      if (problem) return fill(verdict, notice(problem, "bad"));
      const dropped = reading.dropped ? ` ${counted(reading.dropped, "incomplete row")} will be skipped.` : "";
      fill(verdict, notice(`Reads as ${shown(reading.rows)} rows: ${described(reading)}.${dropped}`, "good"), reading.notices.map((text) => notice(text)));
    } catch (error) {
      fill(verdict, notice(error.message, "bad"));
    }
  }, signal);

  function changed({ target }) {
    if (target === name) return;
    if (target === sheet) edited = false;
    else edited ||= target === prefix || listing.contains(target);
    // Only a class can have several columns, so any other role moves.
    if (listing.contains(target) && target.value && !BY_CLASS.includes(target.value)) {
      for (const other of roles.values()) if (other !== target && other.value === target.value) other.value = "";
    }
    if (file.size <= PREVIEW_BYTES || !edited) preview.now();
    else fill(verdict);
  }

  async function upload() {
    if (uploads.some((each) => each.name === name.value) && !confirm(`Replace the upload ${name.value}?`)) return;
    await call("PUT", `v1/predictions/${name.value}`, { query: query(), body: file });
    location.hash = `#/predictions/${name.value}`;
  }

  const options = h(
    "div.row",
    field("Prefix before class names", prefix),
    field("Positive class", positive),
    field("Sheet", sheet),
    field("Decimal mark", decimal),
    field("Encoding", encoding),
  );
  const element = form(
    "form.stack",
    upload,
    listing,
    h("details", h("summary", "How to read the file"), options),
    dropLabel,
    verdict,
    h("div.row", field("Name", name), submit("Upload and score")),
  );
  element.addEventListener("change", changed);
  preview.now();
  return card("Confirm the columns", file.name, element);
}
