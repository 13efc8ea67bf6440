// What the sections for calibrators and conformal predictors share: fit one, choose one, and try it on some rows.

import { call, download, get, may, withinScope } from "../api.js";
import { fill, h, notice } from "../dom.js";
import { action, field, form, nameInput, select, submit } from "../forms.js";

/**
 * `things` is the collection under /v1, and `fits` all that it holds. `fields` and `settings()` make a request.
 * `report(fit, rows, signal)` shows a fit on the upload `rows`. `output` is the route and the label of the download.
 */
export function fitSection({ upload, others, signal }, { title, note, noun, things, fits, fields, settings, report, output }) {
  const name = nameInput(withinScope(`${upload.name.slice(0, 110)}-${noun}`));
  const chosen = select(fits.filter((fit) => fit.predictions.name === upload.name).map((fit) => fit.name));
  const rows = select([...others, [upload.name, `${upload.name} (fitted on)`]]);
  const [route, label] = output;
  const save = () => download(`${rows.value}-${chosen.value}.csv`, `v1/${things}/${chosen.value}/${route}`, { predictions: rows.value, format: "csv" }, "POST");
  const controls = h("div.controls", { onchange: show }, field("Show", chosen), field("on", rows), action(label, save));
  const result = h("div.stack");
  let leaving;

  async function show() {
    leaving?.abort();
    leaving = new AbortController();
    const ends = AbortSignal.any([signal, leaving.signal]);
    controls.hidden = !chosen.value;
    if (!chosen.value) return fill(result, !may("worker") && h("p.note", "None has been fitted on this upload."));
    result.ariaBusy = "true";
    const content = await get(`v1/${things}/${chosen.value}`, {}, ends)
      .then((fit) => report(fit, rows.value, ends))
      .catch((error) => notice(error.message, "bad"));
    if (!ends.aborted) fill(result, content).ariaBusy = null;
  }

  async function fit() {
    const held = fits.find((each) => each.name === name.value);
    const elsewhere = held && held.predictions.name !== upload.name;
    if (elsewhere && !confirm(`${held.name} was fitted on ${held.predictions.name}. Replace it?`)) return;
    const made = await call("PUT", `v1/${things}/${name.value}`, { body: { predictions: upload.name, ...settings() } });
    if (held) Object.assign(held, made);
    else fits.push(made);
    if (!held || elsewhere) chosen.append(new Option(made.name));
    chosen.value = made.name;
    await show();
  }

  show();
  return h(
    "section.part",
    { "aria-label": title },
    h("h2", title),
    h("p.note", note),
    may("worker") && form("form.card.row", fit, fields, field("Save as", name), submit("Fit")),
    controls,
    result,
  );
}
