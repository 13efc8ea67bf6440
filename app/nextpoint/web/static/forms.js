// Form fields, and forms that send themselves through the API.

import { button, h } from "./dom.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const input = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export const nameInput = (value) =>
  input({
    value,
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
    title: "Letters, digits, dots, dashes and underscores",
  });

export function checkbox(label, attributes = {}) {
  const box = h("input", { type: "checkbox", ...attributes });
  return [box, h("label.check", box, label)];
}

/** `options` are values, or pairs of a value and its label. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export const isNumber = (text) => NUMBER.test(text) && Number.isFinite(Number(text));

/** Undefined when blank. The input is plain text, since a number input can read 1,5 as 15 without a word. */
export function numberIn(control, name) {
  const text = control.value.trim().replace("−", "-");
  if (!text) return undefined;
  if (isNumber(text)) return Number(text);
  control.focus();
  const advice = text.includes(",") ? "Use a point for decimals, and no commas." : "Write it like 0.25 or 1e-3.";
  throw new Error(`${name}: “${text}” is not a number. ${advice}`);
}

/** `/parameters/0/low` as "parameters 1, low". */
function explained(error) {
  const place = (pointer) =>
    pointer.split("/").slice(1).map((part) => (/^\d+$/.test(part) ? ` ${Number(part) + 1}` : `, ${part}`)).join("").slice(2);
  const faults = error.status === 422 ? error.errors.slice(0, 8) : [];
  const lines = faults.map(({ pointer, detail }) => (pointer ? `${place(pointer)}: ${detail}` : detail));
  return lines.join("\n") || error.message;
}

/** `submit` gets the pressed button's value. It may return words of success; what it throws is shown. */
export function form(selector, submit, ...children) {
  const outcome = h("p.notice", { role: "alert", hidden: true });
  const say = (text, kind) => Object.assign(outcome, { textContent: text, hidden: !text, className: `notice ${kind}` });
  const element = h(selector, children, outcome);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    say("");
    try {
      say(await submit(event.submitter?.value), "good");
    } catch (error) {
      if (error.name !== "AbortError") say(explained(error), "bad");
    }
    element.ariaBusy = null;
  });
  return element;
}

export const submit = (label, kind = "primary", attributes = {}) => h(`button.${kind}`, { type: "submit", ...attributes }, label);

/** A button for something that may take a while, or be refused. */
export const action = (label, act, kind = "plain", attributes = {}) =>
  form("form.action", async () => void (await act()), submit(label, kind, attributes));

/** Rows of fields that can be added and removed. `make` returns `[fields, read]`. */
export function repeated(noun, make) {
  const readers = new Map();
  const rows = h("div.rows");
  const more = button(`Add ${noun}`, () => add().querySelector("input").focus());
  function add() {
    const [fields, read] = make(readers.size);
    const remove = () => {
      readers.delete(row);
      row.remove();
      more.focus();
    };
    const row = h("div.row", fields, button("✕", remove, "quiet", { "aria-label": `Remove this ${noun}` }));
    readers.set(row, read);
    return rows.appendChild(row);
  }
  add();
  return [[rows, h("div", more)], () => [...readers.values()].map((read) => read())];
}
