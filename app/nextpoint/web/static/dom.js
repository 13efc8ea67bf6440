// Every element is made here, and strings only ever become text nodes or attribute values. So users' text stays text.

import { inPageWords } from "./wording.js";

/** `h("a.button", {href, onclick}, "text", [children])`. Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

/** Replaces an element's children. The keyboard's focus stays on the element with the same `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...nodes(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

/** Like `fill`, for content that is mostly unchanged: what has been selected or pointed at is then left alone. */
export function update(element, ...children) {
  const fresh = element.cloneNode();
  fresh.append(...nodes(children));
  if (!fresh.isEqualNode(element)) fill(element, [...fresh.childNodes]);
}

/** A user's parameter may be called `constructor`. */
export const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export const button = (label, onclick, kind = "plain", attributes = {}) =>
  h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);

export const badge = (state) => h("span.badge", { "data-state": state }, state);

export const notice = (text, kind = "info") => h(`p.notice.${kind}`, text);

/** What the server remarks, in the page's words. */
export const remark = (text, kind) => notice(inPageWords(text), kind);

export const tile = (label, value, ...notes) =>
  h("div.tile", h("div.label", label), h("div.value", value), h("div.note", notes));

export const card = (title, note, ...children) =>
  h("section.card", h("header", h("div", h("h2", title), note && h("p.note", note))), children);

/** A list of names and values. */
export const facts = (pairs) =>
  h("dl.facts", pairs.map(([name, value]) => value != null && h("div", h("dt", name), h("dd", value))));

/** A table that scrolls sideways when it must. Headings are text or `th`; rows are `tr`. */
export const table = (label, headings, rows) =>
  h(
    "div.scroll",
    { role: "region", "aria-label": label, tabindex: 0, "data-key": label },
    h("table", h("thead", h("tr", headings.map((each) => (each instanceof Node ? each : h("th", each))))), h("tbody", rows)),
  );

export const PAGE_ROWS = 50;

export function pager(offset, total, go) {
  if (total <= PAGE_ROWS && !offset) return null;
  const step = (label, to, disabled) => button(label, () => go(to), "plain", { disabled, "data-key": label });
  const range = [offset + 1, Math.min(offset + PAGE_ROWS, total), total].map((count) => count.toLocaleString("en"));
  return h(
    "div.pager",
    h("span.note", `${range[0]}–${range[1]} of ${range[2]}`),
    step("Previous", Math.max(offset - PAGE_ROWS, 0), !offset),
    step("Next", offset + PAGE_ROWS, offset + PAGE_ROWS >= total),
  );
}

/** Opens a modal dialog, and removes it once it is closed. */
export function dialog(title, ...children) {
  const close = button("✕", () => element.close(), "quiet", { "aria-label": "Close" });
  // Not on a click, which also ends a selection that was dragged out of a field.
  const onmousedown = (event) => event.target === element && event.detail === 1 && element.close();
  const content = h("div.card", h("header", h("h2", title), close), children);
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove(), onmousedown }, content);
  document.body.append(element);
  element.showModal();
  return element;
}

/** Asks before something that is hard to take back. A refusal throws, which ends the form's work quietly. */
export function confirm(question, consequence, agreement) {
  return new Promise((resolve, reject) => {
    const agree = button(agreement, () => element.close("agreed"), "danger");
    const refuse = button("Cancel", () => element.close(), "plain", { autofocus: true });
    const element = dialog(question, h("p.lines", consequence), h("div.tools", agree, refuse));
    element.addEventListener("close", () => (element.returnValue ? resolve() : reject(new DOMException("Cancelled", "AbortError"))));
  });
}

export const fold = (summary, ...children) => h("details", h("summary", summary), h("div.stack", children));

export function debounced(action, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
