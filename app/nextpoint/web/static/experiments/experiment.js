// One experiment: its heading, its tabs, and the status that keeps them all up to date.

import { get, may } from "../api.js";
import { chartCard } from "../charts.js";
import { badge, h, notice, update } from "../dom.js";
import { counted, goal, measured, setting } from "../format.js";
import { lazy, paced, poll, POLL_SECONDS, redraw } from "../live.js";
import { inPageWords } from "../wording.js";
import { tagLinks } from "./list.js";
import { overviewTab } from "./overview.js";
import { showTrial } from "./trial.js";

const TABS = {
  "": ["Overview", overviewTab],
  trials: ["Trials", lazy(() => import("./trials.js"), "trialsTab")],
  why: ["Why this point", lazy(() => import("./why.js"), "whyTab")],
  run: ["Ask and tell", lazy(() => import("./run.js"), "runTab")],
  settings: ["Definition", lazy(() => import("./settings.js"), "settingsTab")],
};
const MODEL_CHARTS = ["importance", "slices", "contour", "optimum", "forecasts", "integral"];
// A busy experiment's model is never quite up to date, so charts wait for it only briefly.
const WAIT_SECONDS = 3;

class Live {
  #watchers = [];
  #turn = 0;

  constructor(name, signal) {
    Object.assign(this, { name, signal, path: `v1/experiments/${name}`, own: `dashboard/experiments/${name}` });
  }

  get experiment() {
    return this.status.experiment;
  }

  async refresh() {
    const mine = ++this.#turn;
    const status = await get(this.own, {}, this.signal, POLL_SECONDS);
    if (mine !== this.#turn) return;
    const before = this.status;
    this.status = status;
    // Which charts and fields there are follows from the definition, so a new one gets a new page.
    if (before && shape(before.experiment) !== shape(status.experiment)) return redraw();
    for (const [field, act] of this.#watchers) if (before[field] !== status[field]) act();
  }

  /** After a change that has been made. A refresh that fails must not look like a change that failed. */
  changed = () => this.refresh().catch(() => {});

  /** A parameter's value and a metric's, with the digits that matter in this experiment. */
  setting = (name, value, digits) => setting(this.experiment.parameters.find((each) => each.name === name), value, digits);
  measured = (name, value, digits) => measured(this.status.spreads, name, value, digits);

  /** An element that holds what `render` makes of a reading of the model, from `now()` on and while it is open. */
  reading(selector, route, query, render) {
    const element = h(selector);
    const load = async (wanted) => {
      const found = await get(`${this.path}/${route}`, { wait: WAIT_SECONDS, ...query() }, this.signal);
      if (wanted()) update(element, render(found));
    };
    const loader = paced(load, (error) => update(element, render(null, error)), this.signal);
    this.watch("model_version", () => element.hasChildNodes() && !element.closest("details:not([open])") && loader.soon());
    return Object.assign(element, { now: loader.now });
  }

  /** Calls `act` when this field of the status has changed. */
  watch(field, act) {
    this.#watchers.push([field, act]);
  }

  /** An element that holds what `render` returns, now and after each refresh. */
  show(selector, render) {
    const element = h(selector, render(this.status));
    this.watch("now", () => update(element, render(this.status)));
    return element;
  }

  /** `options()` gives the chart's options; the rest is for `chartCard`. */
  chart(chart, title, { options = () => ({}), ...rest } = {}) {
    const card = chartCard({
      title,
      named: true,
      path: `${this.path}/charts/${chart}`,
      source: `${this.own}/charts/${chart}`,
      query: (width) => ({ ...options(), width, wait: WAIT_SECONDS }),
      onTrial: (id) => showTrial(this, id),
      signal: this.signal,
      ...rest,
    });
    this.watch(MODEL_CHARTS.includes(chart) ? "model_version" : "version", card.soon);
    return card;
  }
}

const shape = ({ uid, parameters, objectives, outcome_constraints }) => JSON.stringify([uid, parameters, objectives, outcome_constraints]);

export async function experimentPage(signal, name, tab = "", trial) {
  const live = new Live(name, signal);
  await live.refresh();
  const content = await TABS[tab][1](live, trial);
  poll(() => live.refresh(), signal);
  const link = ([key, [label]]) =>
    (key !== "run" || may("runner")) &&
    h("a", { href: `#/experiments/${name}${key && "/"}${key}`, "aria-current": key === tab && "page", "data-key": label }, label);
  return [
    live.show("div.heading", ({ experiment }) =>
      h(
        "div",
        h("div.title", h("h1", name), badge(experiment.state), tagLinks(experiment)),
        h("p.note", `${goal(experiment)} over ${counted(experiment.parameters.length, "parameter")}`),
      ),
    ),
    h("nav.tabs", { "aria-label": "Experiment" }, Object.entries(TABS).map(link)),
    live.show("div", ({ model_error }) => model_error && notice(`The last round of model work failed: ${inPageWords(model_error)}`, "bad")),
    content,
  ];
}
