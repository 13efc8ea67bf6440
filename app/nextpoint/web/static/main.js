// The frame of every page, and the choice of page from the address.

import { call, forgetToken, token, visitor } from "./api.js";
import { button, card, fill, h } from "./dom.js";
import { experimentPage } from "./experiments/experiment.js";
import { listPage } from "./experiments/list.js";
import { lazy, persist } from "./live.js";
import { session } from "./session.js";
import { signInPage } from "./signin.js";

// A page takes a signal, which aborts when it is left, and the parts of its address. It returns its content.
const PAGES = [
  [/^\/?$/, listPage],
  [/^\/new$/, lazy(() => import("./experiments/create.js"), "createPage")],
  [/^\/experiments\/([\w.-]+)\/edit$/, lazy(() => import("./experiments/create.js"), "editPage")],
  [/^\/experiments\/([\w.-]+)(?:\/(trials|why|run|settings)(?:\/(\d+))?)?$/, experimentPage],
  [/^\/predictions$/, lazy(() => import("./predictions/list.js"), "predictionsPage")],
  [/^\/predictions\/([\w.-]+)$/, lazy(() => import("./predictions/upload.js"), "uploadPage")],
  [/^\/(calibrators|conformal)\/([\w.-]+)$/, lazy(() => import("./predictions/fit.js"), "fitPage")],
];
const THEME = "nextpoint-theme";

const main = document.querySelector("main");
let leaving;

const trouble = (title, text) => h("div.narrow", h("h1", title), card("", "", h("p", text), h("a", { href: "#/" }, "All experiments")));

async function content(path, signal) {
  if (!visitor.role) Object.assign(visitor, await call("GET", "dashboard/visitor", { signal }));
  if (!visitor.role) return signInPage(show);
  for (const [pattern, page] of PAGES) {
    const match = path.match(pattern);
    if (match) return page(signal, ...match.slice(1));
  }
  return trouble("No such page", "The dashboard has nothing at this address.");
}

async function show(event) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [path] = location.hash.slice(1).split("?");
  main.ariaBusy = "true";
  const page = await persist(() => content(path, signal), signal).catch((error) => trouble("This page cannot be shown", error.message));
  if (signal.aborted) return;
  // A page that is only made afresh keeps its place, and what is open over it.
  const moved = event instanceof HashChangeEvent;
  if (moved || !visitor.role) for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(main, page).ariaBusy = null;
  frame(path);
  if (moved) scrollTo(0, 0);
  const first = main.querySelector("[data-first]");
  if (first || (moved && !main.contains(document.activeElement))) (first ?? main).focus({ preventScroll: true });
}

function frame(path) {
  document.title = `${main.querySelector("h1").textContent} · nextpoint`;
  const section = /^\/(predictions|calibrators|conformal)/.test(path) ? "predictions" : "experiments";
  for (const link of document.querySelectorAll("#bar [data-section]")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
    link.hidden = !visitor.role || Boolean(link.dataset.section === "predictions" && visitor.experiment);
  }
  const signedIn = visitor.role && token();
  const reach = visitor.experiment ?? visitor.scopes.join(", ");
  const rights = h("span.badge", { title: reach || null }, reach ? `${visitor.role}: ${reach}` : visitor.role);
  fill(document.getElementById("visitor"), signedIn ? [rights, button("Sign out", leave, "quiet")] : []);
}

/** On purpose. Someone whose token has only run out finds what they typed again. */
function leave() {
  session.keys("").forEach(session.remove);
  signOut();
}

function signOut() {
  forgetToken();
  visitor.role = null;
  show();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  // Back at the system's theme, the page follows it again.
  if (wanted === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, wanted);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

document.getElementById("skip").addEventListener("click", () => main.focus());
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", show);
addEventListener("signedout", signOut);
applyTheme();
show();
