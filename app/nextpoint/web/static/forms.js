// Controls, and forms that send themselves: once for each intent, with errors at their fields and drafts kept.

import { h } from "./dom.js";
import { session } from "./session.js";
import { inPageWords, pointerParts } from "./wording.js";

const MOST_FAULTS = 8;
let hints = 0;

export function labelled(label, control, hint) {
  const small = hint && h("small", { id: `hint-${++hints}` }, hint);
  control.ariaLabel = label;
  if (small) control.setAttribute("aria-describedby", small.id);
  return h("label.field", h("span", label), control, small);
}

export const input = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** `options` are values, or pairs of a value and its label. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export const submit = (label, kind = "primary", attributes = {}) => h(`button.${kind}`, { type: "submit", ...attributes }, label);

/** Something wrong in one field. `labels` lead to it, the outermost first. */
export class Fault extends Error {
  constructor({ labels, control }, message) {
    super(message);
    Object.assign(this, { labels, control });
  }
}

/** The server's pointers as faults of the form's fields, if every one has a field. */
function faultsOf(error, fields) {
  if (error instanceof Fault) return [error];
  const found = (error.errors ?? []).slice(0, MOST_FAULTS).map(({ pointer, detail }) => {
    const at = fields?.locate(pointerParts(pointer));
    return at?.labels.length > 0 && new Fault(at, inPageWords(detail));
  });
  return found.every(Boolean) ? found : [];
}

function explain(error, fields) {
  const faults = faultsOf(error, fields);
  for (const { control } of faults.toReversed()) {
    if (!control) continue;
    control.ariaInvalid = "true";
    for (let fold = control.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    control.focus();
  }
  return faults.map(({ labels, message }) => `${labels.join(", ")}: ${message}`).join("\n") || error.message;
}

/**
 * `send` gets the pressed button's value. It may return words of success; what it throws is shown.
 * The first child may be options: `fields`, at which errors are shown, and `draft`, a key under which what is typed
 * in them outlasts a reload until it has been sent. The element's `run(value)` submits it, and says if that worked.
 */
export function form(selector, send, ...children) {
  const { fields, draft } = children[0]?.constructor === Object ? children.shift() : {};
  const outcome = h("p.notice", { role: "alert", hidden: true });
  const element = h(selector, children, outcome);
  const say = (text, kind) => Object.assign(outcome, { textContent: text, hidden: !text, className: `notice ${kind}` });
  const key = `draft/${draft}`;
  const untouched = JSON.stringify(fields?.typed());
  const isTouched = () => JSON.stringify(fields.typed()) !== untouched;
  const forget = () => session.remove(key);
  const keep = () => (isTouched() ? session.set(key, fields.typed()) : forget());

  async function run(value) {
    if (element.ariaBusy) return false;
    element.ariaBusy = "true";
    say("");
    for (const control of element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
    try {
      say(await send(value), "good");
      forget();
      return true;
    } catch (error) {
      if (error.name !== "AbortError") say(explain(error, fields), "bad");
      return false;
    } finally {
      element.ariaBusy = null;
    }
  }

  if (draft) {
    if (session.get(key)) fields.retype(session.get(key));
    element.addEventListener("input", keep);
  }
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    run(event.submitter?.value);
  });
  return Object.assign(element, { run, say, isTouched, keep, forget });
}

/** The rest of the key of each draft that starts so. */
export const drafts = (start) => session.keys(`draft/${start}`).map((key) => key.slice(`draft/${start}`.length));

/** A button for something that may take a while, or be refused. */
export const action = (label, act, kind = "plain", attributes = {}) =>
  form("form.action", async () => void (await act()), submit(label, kind, attributes));

// The second click of a double click, or a held Enter, would act again: perhaps on what has since moved into its place.
function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", (event) => event.detail > 1 && event.target.closest("[type=submit], .danger") && ignore(event), true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.target.matches("textarea") && ignore(event), true);
