import { list, may } from "../api.js";
import { fill, h, table } from "../dom.js";
import { counted, moment, percent, shown } from "../format.js";
import { columnsCard } from "./columns.js";
import { described, METHODS } from "./kinds.js";

export async function predictionsPage(signal) {
  const [uploads, calibrators, predictors] = await Promise.all(["predictions", "calibrators", "conformal"].map((things) => list(`v1/${things}`, things, signal)));
  const row = (upload) =>
    h(
      "tr",
      h("td.name", h("a", { href: `#/predictions/${upload.name}` }, upload.name)),
      h("td", { "data-label": "Kind" }, described(upload)),
      h("td.number", { "data-label": "Rows" }, shown(upload.rows)),
      h("td", { "data-label": "Uploaded" }, moment(upload.updated_at)),
    );
  const headings = ["Upload", "Kind", h("th.number", "Rows"), "Uploaded"];
  const purpose = "See whether a model's confidence can be trusted, repair it, and turn it into sets with a guarantee.";
  return [
    h("div.heading", h("div", h("h1", "Predictions"), h("p.note", purpose))),
    h(
      "div.stack",
      may("worker") && dropZone(signal),
      uploads.length
        ? h("section.card.flush.stacked", table(counted(uploads.length, "upload"), headings, uploads.map(row)))
        : h("p.empty", "Nothing has been uploaded yet."),
      fitTable("Calibrator", "calibrators", calibrators, ({ method }) => METHODS[method] ?? method),
      fitTable("Conformal predictor", "conformal", predictors, ({ alpha, score, adapt, abstain }) => `${percent(1 - alpha)}, ${abstain ? "abstaining" : score}${adapt ? ", adapting" : ""}`),
    ),
  ];
}

function fitTable(noun, things, fits, method) {
  const row = (fit) =>
    h(
      "tr",
      h("td.name", h("a", { href: `#/${things}/${fit.name}` }, fit.name)),
      h("td", { "data-label": "Method" }, method(fit)),
      h("td", { "data-label": "Fitted on" }, fit.predictions.name),
      h("td.number", { "data-label": "Version" }, shown(fit.version)),
      h("td", { "data-label": "Changed" }, moment(fit.updated_at)),
    );
  const headings = [noun, "Method", "Fitted on", h("th.number", "Version"), "Changed"];
  return fits.length > 0 && h("section.card.flush.stacked", table(`${noun}s`, headings, fits.map(row)));
}

function dropZone(signal) {
  const columns = h("div.contents");
  const take = (file) => file && fill(columns, columnsCard(file, signal));
  const chooser = h("input.unseen", { type: "file", onchange: () => take(chooser.files[0]), onclick: () => (chooser.value = "") });
  const zone = h(
    "label.drop",
    chooser,
    h("strong", "Drop a file here, or choose one"),
    h("span.note", "One row for each case: its true label or value, and the model's probabilities, logits or mean."),
    h("span.note", "CSV, TSV, Excel, Parquet, JSON or npz."),
  );
  // The whole window takes the file, or a near miss would open it in place of the page.
  const dragged = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged, { signal });
  return [zone, columns];
}
