// The pages that create an experiment and change its definition.

import { get, may, sendOnce, withinScope } from "../api.js";
import { differences, patch } from "../changes.js";
import { h, notice } from "../dom.js";
import { name } from "../fields.js";
import { Fault, form, submit } from "../forms.js";
import { definitionFields, PARTS } from "./definition.js";
import { importingCard } from "./importing.js";

const page = (title, ...content) => h("div.medium", h("div.heading", h("h1", title)), content);

export function createPage(signal) {
  if (!may("runner")) return page("New experiment", notice("Creating an experiment needs a token with the role runner, worker or admin."));
  const named = name("Name", { value: withinScope(""), "data-first": "" });
  const fields = definitionFields(named);

  async function create() {
    const definition = fields.read();
    // Workers may all send one definition and share the experiment. Here a new one is meant.
    const isEmpty = ([, value]) => value?.length === 0;
    const body = Object.fromEntries(Object.entries(definition).filter((entry) => !isEmpty(entry)));
    const { status } = await sendOnce("POST", "v1/experiments", { body }).catch((error) => (error.status === 409 ? error : Promise.reject(error)));
    if (status !== 201) throw new Fault(named.locate(), `there is already an experiment called ${body.name}. Choose another name.`);
    location.hash = `#/experiments/${body.name}/run`;
  }

  const creating = form("form.stack", create, { fields, draft: "new" }, fields.node, h("div", submit("Create the experiment")));
  return page("New experiment", may("worker") && importingCard(signal), creating);
}

export async function editPage(signal, experiment) {
  const [path, title, back] = [`v1/experiments/${experiment}`, `Change ${experiment}`, `#/experiments/${experiment}/settings`];
  if (!may("admin")) return page(title, notice("Changing an experiment needs a token with the role admin."));
  const seen = await get(path, {}, signal);
  const fields = definitionFields();
  fields.write(seen);
  const before = fields.read();

  async function save() {
    const changes = differences(before, fields.read());
    if (Object.keys(changes).length) await patch(path, changes, seen, { labels: PARTS });
    location.hash = back;
  }

  return page(
    title,
    notice("Past results still count, even outside a narrowed range, and running trials can still be told."),
    form("form.stack", save, { fields }, fields.node, h("div.tools", submit("Save the changes"), h("a.button.plain", { href: back }, "Cancel"))),
  );
}
