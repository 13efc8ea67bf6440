// What calibrators and conformal predictors share: making one on an upload, and checking one on some rows.
//
// A kind of fit is `{things, noun, title, note(upload), suits(fit, upload), fields(context), report, output}`.
// `things` is its collection under /v1. `report(fit, upload, signal)` shows it on an upload, or with none as it was
// fitted. `output` is the route that applies it, and `outputName(fit)` what that gives.

import { download, get, may, withinScope } from "../api.js";
import { fill, h, notice } from "../dom.js";
import { name } from "../fields.js";
import { action, form, labelled, select, submit } from "../forms.js";
import { paced } from "../live.js";
import { haveSameClasses, isFittedOn } from "./kinds.js";
import { store } from "./storing.js";

/** An element that holds what `make(signal)` resolves to. `now()` makes it again, and ends the last one's charts. */
export function remade(make, signal) {
  const element = h("div.stack");
  let leaving;
  async function load(wanted) {
    leaving?.abort();
    leaving = new AbortController();
    const content = await make(AbortSignal.any([signal, leaving.signal]));
    if (wanted()) fill(element, content).ariaBusy = null;
  }
  const loader = paced(load, (error) => (fill(element, notice(error.message, "bad")).ariaBusy = null), signal);
  function now() {
    element.ariaBusy = "true";
    loader.now();
  }
  return Object.assign(element, { now });
}

/** A fit on the rows that it came from. Another upload is only ever the user's choice: it may be of another model. */
export function fitCheck(kind, fit, uploads, signal) {
  const source = uploads.find(({ name }) => name === fit.predictions.name);
  const own = source && isFittedOn(fit, source) ? source : null;
  const others = uploads.filter((upload) => upload !== own && haveSameClasses(fit, upload) && kind.suits(fit, upload));
  const rows = select([["", "The rows it was fitted on"], ...others.map(({ name }) => name)]);
  const chosen = () => others.find(({ name }) => name === rows.value) ?? own;
  const result = remade((ends) => kind.report(fit, chosen(), ends), signal);
  const query = () => ({ predictions: chosen().name, format: "csv", version: fit.version });
  const save = action(`Download the ${kind.outputName(fit)}`, () => download(`${chosen().name}-${fit.name}.csv`, `v1/${kind.things}/${fit.name}/${kind.output}`, query(), "POST"));
  function show() {
    save.hidden = !chosen();
    result.now();
  }
  rows.addEventListener("change", show);
  show();
  const outdated = `The upload ${fit.predictions.name} has changed since this was fitted, so the fit is of its earlier rows. Fit again to use the new ones.`;
  return [source && !own && notice(outdated, "warm"), h("div.controls", labelled("Check it on", rows), save), result];
}

/** `fits` are all that the collection holds. */
export function fitSection(kind, fits, context) {
  const { upload, uploads, signal } = context;
  const path = (name) => `v1/${kind.things}/${name}`;
  const chosen = select(fits.filter((fit) => fit.predictions.name === upload.name).map((fit) => fit.name));
  const link = h("a.button.plain", "Apply, watch or export it");
  const controls = h("div.controls", labelled("Show", chosen), link);
  const check = remade(async (ends) => fitCheck(kind, await get(path(chosen.value), {}, ends), uploads, ends), signal);
  const settings = kind.fields(context);
  const named = name("Save as", { value: withinScope(`${upload.name.slice(0, 110)}-${kind.noun}`) });

  function show() {
    controls.hidden = !chosen.value;
    link.href = `#/${kind.things}/${chosen.value}`;
    if (chosen.value) check.now();
    else fill(check, !may("worker") && h("p.note", "None has been fitted on this upload."));
  }

  async function fit() {
    const [body, name] = [{ predictions: upload.name, ...settings.read() }, named.read()];
    await store(path(name), { body }, `Replace ${name}?`, "Programs that use it get the new fit at once. The old one is kept as an earlier version.");
    if (![...chosen.options].some(({ value }) => value === name)) chosen.append(new Option(name));
    chosen.value = name;
    show();
  }

  chosen.addEventListener("change", show);
  show();
  const fitting = may("worker") && form("form.card.stack", fit, { fields: settings }, settings.node, h("div.row", named.node, submit("Fit")));
  return h("section.part", { "aria-label": kind.title }, h("h2", kind.title), h("p.note", kind.note(upload)), fitting, controls, check);
}
