// Fields, which nest as a request's JSON does. Each has:
//
//   node             its element
//   read()           its value, or undefined when blank. Throws a Fault
//   write(value)     shows a value. Until it is typed over, `read` gives that very value back
//   typed(), retype(state)   what is in its controls, valid or not, for drafts
//   locate(path)     the labels and the control that a JSON pointer's parts lead to

import { button, h, own } from "./dom.js";
import { capitalised } from "./format.js";
import { Fault, input, labelled, select } from "./forms.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$/;
let lists = 0;

export const isNumber = (text) => NUMBER.test(text) && Number.isFinite(Number(text));

/** A number input can read 1,5 as 15 without a word, so numbers are typed as text. */
export function toNumber(typed) {
  const text = typed.replaceAll("−", "-");
  if (isNumber(text)) return Number(text);
  throw new Error(`“${typed}” is not a number. ${text.includes(",") ? "Use a point for decimals, and no commas." : "Write it like 0.25 or 1e-3."}`);
}

/** `parse(text, written)` may throw. `needed` may be the words for a blank. `suggest()` lists texts to offer. */
export function text(label, { hint, needed, value, suggest, parse = String, spell = String, control = input(), ...attributes } = {}) {
  const at = () => ({ labels: [label], control });
  const node = labelled(label, control, hint);
  let written;
  for (const [name, each] of Object.entries(attributes)) control.setAttribute(name, each);
  if (needed) control.ariaRequired = "true";
  if (suggest) {
    const offers = node.appendChild(h("datalist", { id: `list-${++lists}` }));
    control.setAttribute("list", offers.id);
    control.addEventListener("focus", () => offers.replaceChildren(...suggest().slice(0, 1000).map((value) => h("option", { value }))));
  }
  const field = {
    node,
    control,
    read() {
      if (written?.text && control.value === written.text) return written.value;
      const typed = control.value.trim();
      if (!typed && needed) throw new Fault(at(), needed === true ? "fill this in." : needed);
      try {
        return typed ? parse(typed, written?.value) : undefined;
      } catch (error) {
        throw error instanceof Fault ? error : new Fault(at(), error.message);
      }
    },
    write(value) {
      control.value = value === undefined ? "" : (spell(value) ?? "");
      written = { value, text: control.value };
    },
    typed: () => control.value,
    retype: (state) => (control.value = state ?? ""),
    locate: at,
  };
  field.write(value);
  return field;
}

const unlessNull = (spell) => (value) => (value === null ? null : spell(value));

export const words = (label, options) => text(label, { spell: unlessNull(String), ...options });

export const number = (label, options) => words(label, { parse: toNumber, ...options });

export const name = (label, options) =>
  words(label, {
    needed: true,
    parse(typed) {
      if (NAME.test(typed)) return typed;
      throw new Error("use up to 128 letters, digits, dots, dashes and underscores, and start with a letter or a digit.");
    },
    ...options,
  });

/** Texts with commas between them. */
export const commaList = (label, options) =>
  words(label, {
    parse: (typed) => typed.split(",").map((each) => each.trim()).filter(Boolean),
    spell: unlessNull((items) => items.join(", ")),
    ...options,
  });

/** `options` are pairs of a text and its label. "" is no choice. A written value that is not among them is added. */
export function choice(label, options, { value = options[0][0], ...rest } = {}) {
  const control = select(options);
  function spell(chosen) {
    if (chosen && !options.some(([each]) => each === chosen)) control.append(new Option(chosen));
    return chosen;
  }
  const field = text(label, { control, spell, value, ...rest });
  return { ...field, write: (chosen) => field.write(chosen ?? value) };
}

export function flag(label, { value = false } = {}) {
  const control = h("input", { type: "checkbox", checked: value });
  const [read, write] = [() => control.checked, (state) => (control.checked = Boolean(state))];
  return { node: h("label.check", control, label), control, read, write, typed: read, retype: write, locate: () => ({ labels: [label], control }) };
}

/** Within a group: shown, and read, only while `test` holds of what is typed in the group's fields. */
export const only = (test, field) => ({ ...field, test });

/** A field whose value is `read` from that of another, and is written to it through `write`. */
export const converted = (field, { read = (value) => value, write = (value) => value, locate = (path) => path }) => ({
  ...field,
  read: () => read(field.read()),
  write: (value) => field.write(write(value)),
  locate: (path) => field.locate(locate(path)),
});

function within(label, read) {
  try {
    return read();
  } catch (error) {
    if (label) error.labels?.unshift(label);
    throw error;
  }
}

const under = (label, found) => ({ ...found, labels: [label, ...found.labels].filter(Boolean) });

/**
 * An object. `fields` is an object too, or pairs. `layout` gets their nodes by key; without it they stand in the
 * parent's row. Written keys that have no field are read back as they were.
 */
export function group(fields, { label, layout = (nodes) => h("div.contents", Object.values(nodes)) } = {}) {
  const entries = Array.isArray(fields) ? fields : Object.entries(fields);
  const each = (act) => Object.fromEntries(entries.map(([key, field]) => [key, act(field, key)]));
  const node = layout(each((field) => field.node));
  const typed = () => each((field) => field.typed());
  const isShown = (field) => !field.test || field.test(typed());
  const arrange = () => each((field) => field.test && (field.node.hidden = !isShown(field)));
  const all = (method) => (value) => {
    each((field, key) => field[method](own(value, key)));
    arrange();
  };
  let written;
  node.addEventListener("input", arrange);
  arrange();
  return {
    node,
    typed,
    retype: all("retype"),
    read() {
      const found = { ...written, ...within(label, () => each((field) => (isShown(field) ? field.read() : undefined))) };
      return Object.fromEntries(Object.entries(found).filter(([, value]) => value !== undefined));
    },
    write: (value) => all("write")((written = value)),
    locate([key, ...rest]) {
      const field = entries.find(([name]) => name === key)?.[1];
      return under(label, field ? field.locate(rest) : { labels: [], control: node.querySelector("input, select, textarea") });
    },
  };
}

/** A list of rows that can be added and removed. `make(index)` gives a row's field. It starts with `least` of them. */
export function listOf(noun, make, { least = 0, adding = `Add ${noun}` } = {}) {
  const rows = [];
  const holder = h("div.rows");
  const label = (index) => `${capitalised(noun)} ${index + 1}`;
  const changed = () => holder.dispatchEvent(new Event("input", { bubbles: true }));
  const more = button(adding, () => {
    add().node.querySelector("input, select").focus();
    changed();
  });

  function add() {
    const field = make(rows.length);
    const remove = () => {
      rows.splice(rows.indexOf(field), 1);
      row.remove();
      more.focus();
      changed();
    };
    const row = holder.appendChild(h("div.entry", h("div.row", { "data-label": capitalised(noun) }, field.node), button("✕", remove, "quiet", { "aria-label": `Remove this ${noun}` })));
    rows.push(field);
    return field;
  }

  const all = (method) => (items) => {
    rows.length = 0;
    holder.replaceChildren();
    for (const item of items ?? []) add()[method](item);
    while (rows.length < least) add();
  };
  all("write")([]);
  return {
    node: h(`div.list${least ? ".needed" : ""}`, holder, h("div", more)),
    rows,
    read: () => rows.map((field, index) => within(label(index), () => field.read())),
    write: all("write"),
    typed: () => rows.map((field) => field.typed()),
    retype: all("retype"),
    locate: ([index, ...rest]) => (rows[index] ? under(label(Number(index)), rows[index].locate(rest)) : { labels: [`${capitalised(noun)}s`] }),
  };
}

/** An object whose keys are typed too. `value(key)` makes a value's field, and gets its row's key field. */
export function pairsOf(noun, key, value, options) {
  const row = () => {
    const first = key();
    return group({ key: first, value: value(first) });
  };
  const list = listOf(noun, row, options);
  return converted(list, {
    read(rows) {
      const twice = rows.findIndex(({ key }, index) => rows.findIndex((other) => other.key === key) < index);
      if (twice >= 0) throw new Fault(list.locate([twice, "key"]), `“${rows[twice].key}” is here twice.`);
      return rows.length ? Object.fromEntries(rows.map(({ key, value }) => [key, value])) : undefined;
    },
    write: (object) => Object.entries(object ?? {}).map(([key, value]) => ({ key, value })),
    locate: ([name]) => [list.typed().findIndex(({ key }) => key.trim() === name), "key"],
  });
}
