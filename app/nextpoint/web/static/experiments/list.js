import { get, may, withinScope } from "../api.js";
import { badge, card, debounced, h, own, pager, table, update } from "../dom.js";
import { ago, goal, measured, moment, shown } from "../format.js";
import { input } from "../forms.js";
import { poll, POLL_SECONDS } from "../live.js";
import { addressOptions, keepInAddress } from "../session.js";

const USUAL = { filter: "", tag: "", offset: 0 };

export async function listPage(signal) {
  const body = h("div");
  const query = addressOptions(USUAL);
  const search = input({ type: "search", value: query.filter, placeholder: "Find by name", "aria-label": "Find an experiment by name" });
  let turn = 0;

  async function refresh() {
    const mine = ++turn;
    const { summaries, matching, now } = await get("dashboard/experiments", query, signal, POLL_SECONDS);
    if (mine !== turn) return;
    search.hidden = !matching && !query.filter && !query.tag;
    if (search.hidden) return update(body, beginning());
    const headings = ["Experiment", "State", "Progress", "Best so far", h("th.number", "Workers"), "Last activity"];
    const rows = summaries.map((summary) => row(summary, now));
    update(
      body,
      h("section.card.flush.stacked", table("Experiments", headings, rows), !matching && h("p.empty", "No experiment matches."), pager(Number(query.offset), matching, go)),
    );
  }

  function go(offset) {
    if (signal.aborted) return;
    keepInAddress(Object.assign(query, { offset, filter: search.value }), USUAL);
    refresh().catch(() => {}); // The next poll says what is wrong.
  }

  search.addEventListener("input", debounced(() => go(0)));
  await refresh();
  poll(refresh, signal);
  const create = may("runner") && h("a.button.primary", { href: "#/new" }, "New experiment");
  const tagged = query.tag && h("a.button.plain", { href: "#/", "aria-label": `Stop showing only the tag ${query.tag}` }, `Tag: ${query.tag} ✕`);
  return [h("div.heading", h("h1", "Experiments"), h("div.tools", tagged || null, search, create)), body];
}

export const tagLinks = ({ tags }) => tags?.map((tag) => h("a.badge.tag", { href: `#/?${new URLSearchParams({ tag })}` }, tag));

function row(summary, now) {
  const { name, state, objectives, integral, best_values, updated_at } = summary.experiment;
  const metric = objectives[0].name;
  const best = best_values && !integral ? [h("b", measured(summary.spreads, metric, own(best_values, metric))), " ", h("span.note", metric)] : "–";
  return h(
    "tr",
    h("td.name", h("a", { href: `#/experiments/${name}`, "data-key": name }, name), tagLinks(summary.experiment), h("div.note", goal(summary.experiment))),
    h("td.state", badge(state)),
    h("td.progress", progress(summary)),
    h("td", { "data-label": "Best so far" }, best),
    h("td.number", { "data-label": "Workers" }, shown(summary.workers)),
    h("td", { "data-label": "Last activity", title: moment(updated_at) }, ago(updated_at, now)),
  );
}

/** How much of its budget an experiment has used, by the state of its trials. */
export function progress({ experiment, asked }) {
  const { counts, max_trials, max_cost, cost_spent, done } = experiment;
  const states = ["completed", "stopped", "failed", "running"].filter((state) => counts[state]);
  const total = states.reduce((sum, state) => sum + counts[state], 0);
  const used = Math.max(max_trials ? asked / max_trials : 0, max_cost ? cost_spent / max_cost : 0);
  const share = done || !(max_trials || max_cost) ? 1 : Math.min(used, 1);
  const bar = h("div.bar", { "aria-hidden": "true" });
  for (const state of states) {
    bar.appendChild(h("span", { "data-state": state })).style.width = `${(100 * share * counts[state]) / total}%`;
  }
  const left = max_trials && !done && `${shown(max_trials - asked)} to go`;
  const words = [...states.map((state) => `${shown(counts[state])} ${state}`), left].filter(Boolean);
  return [bar, h("div.note", words.join(" · ") || "no trials yet")];
}

function beginning() {
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const python = `from nextpoint import Client

experiment = Client("${url}").create_experiment(
    "${withinScope("first")}",
    [{"name": "x", "type": "float", "low": -5, "high": 5}],
    max_trials=20,
)
experiment.optimize(lambda x: (x - 2) ** 2)`;
  return h(
    "div.grid",
    card("Begin from Python", "There are no experiments yet. Run this, and one appears here.", h("pre", { tabindex: 0 }, python)),
    card(
      "Or begin elsewhere",
      "",
      h(
        "ul.ways",
        may("runner") && h("li", h("a", { href: "#/new" }, "Run an experiment by hand"), ": define it in a form, ask for settings to try, and type in the results."),
        h("li", h("a", { href: "docs" }, "Call the HTTP API"), " from any language: create, ask, tell."),
        h("li", h("a", { href: "#/predictions" }, "Check a model's predictions"), ": drop a file, and see whether its confidence can be trusted."),
        h("li", "Look around first: ", h("code", "nextpoint demo"), " runs a few experiments in a scratch database."),
      ),
    ),
  );
}
