// Fields for a table that the user sends.

import { fold, h } from "./dom.js";
import { choice, group, words } from "./fields.js";
import { Fault, labelled } from "./forms.js";

/** A name to offer for what a file holds. */
export const nameFrom = (file) => file.name.replace(/(\.\w+)?(\.gz)?$/, "").replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "").slice(0, 100);

/** The server's messages about a file point to these. */
export const tableOptions = () => ({
  sheet: words("Sheet"),
  decimal: choice("Decimal mark", [["", "Detected"], ["point", "Point"], ["comma", "Comma"]]),
  encoding: words("Encoding", { placeholder: "detected" }),
});

/** A file, the fields `beside` it, and how to read it. `read()` gives `{body, query}`. */
export function tableFields(label, beside = {}, hint = null) {
  const control = h("input", { type: "file" });
  const layout = ({ sheet, decimal, encoding, ...rest }) =>
    h("div.stack", h("div.row", labelled(label, control, hint), Object.values(rest)), fold("How to read the file", h("div.row", sheet, decimal, encoding)));
  const options = group({ ...beside, ...tableOptions() }, { layout });
  function read() {
    if (!control.files[0]) throw new Fault({ labels: [label], control }, "choose one.");
    return { body: control.files[0], query: options.read() };
  }
  return { ...options, control, read, clear: () => (control.value = "") };
}
