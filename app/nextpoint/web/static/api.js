// Calls to the server. Addresses are relative, so that the dashboard also works behind a proxy's path.
//
// The token travels in a header and never in a cookie. So no other site's form can carry it, and it does not reach
// other ports of a shared host, as a cookie would.

// Servers under two paths of one host share the browser's storage, and must not get each other's token.
const TOKEN = `nextpoint-token${location.pathname.slice(0, -1)}`;
const ROLES = ["read", "runner", "worker", "admin"];

export const visitor = { role: null, experiment: null, scopes: [] };

export const may = (role) => ROLES.indexOf(visitor.role) >= ROLES.indexOf(role);

/** A name to offer in a form: this one, changed if need be so that the token reaches it. */
export function withinScope(name) {
  const { experiment, scopes } = visitor;
  const covers = (pattern) => new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`).test(name);
  if (!scopes.length || scopes.some(covers)) return experiment ?? name;
  const pattern = scopes.find((each) => each.includes("*")) ?? scopes[0];
  return pattern.replace("*", name).replaceAll("*", "");
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function keepToken(secret, remember) {
  (remember ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

export class Refusal extends Error {
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.errors = problem.errors ?? [];
  }
}

/** Empty options are left out, and a list repeats its name. */
function address(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text ? `${path}?${text}` : path;
}

async function send(method, path, { query = {}, body, signal, secret = token() } = {}) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(address(path, query), { method, headers, body: content, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(0, { detail: "The server does not answer." });
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const fallback = { detail: `The server answered ${response.status} ${response.statusText}.` };
  throw new Refusal(response.status, await response.json().catch(() => fallback));
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query, signal) => call("GET", path, { query, signal });

/** Every page of a list. */
export async function list(path, things, signal) {
  const all = [];
  for (let page = {}; page.next !== null; all.push(...page[things])) {
    page = await get(path, { limit: 1000, cursor: page.next }, signal);
  }
  return all;
}

export async function download(filename, path, query, method = "GET") {
  const href = URL.createObjectURL(await (await send(method, path, { query })).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
