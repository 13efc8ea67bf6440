// Calls to the server. Addresses are relative, so that the dashboard also works behind a proxy's path.
//
// The token travels in a header and never in a cookie. So no other site's form can carry it, and it does not reach
// other ports of a shared host, as a cookie would.

import { session } from "./session.js";
import { inPageWords } from "./wording.js";

// Servers under two paths of one host share the browser's storage, and must not get each other's token.
const TOKEN = `nextpoint-token${location.pathname.slice(0, -1)}`;
const ROLES = ["read", "runner", "worker", "admin"];
// Longer than the server gives any job.
const READ_SECONDS = 150;
// After this long, the same request is a new intent.
const RETRY_MILLISECONDS = 3_600_000;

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
    super(inPageWords(problem.detail));
    Object.assign(this, { status, detail: problem.detail, errors: problem.errors ?? [] });
    /** Whether the same request may do better in a moment. */
    this.passing = [0, 429, 502, 503, 504].includes(status);
  }
}

/** Empty options are left out, and a list repeats its name. */
function address(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text ? `${path}?${text}` : path;
}

/** Resolves to `{status, content}` once the whole reply is in, since a connection can also break after the headers. */
async function send(method, path, { query = {}, body, signal, secret = token(), key, seconds, as = "json" } = {}) {
  const headers = { ...(secret && { Authorization: `Bearer ${secret}` }), ...(key && { "Idempotency-Key": key }) };
  const ends = AbortSignal.any([signal, seconds && AbortSignal.timeout(1000 * seconds)].filter(Boolean));
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  let response;
  try {
    response = await fetch(address(path, query), { method, headers, body: sent, signal: ends });
    if (response.ok) return { status: response.status, content: response.status === 204 ? null : await response[as]() };
  } catch (error) {
    throw signal?.aborted ? error : new Refusal(0, { detail: "The server does not answer." });
  }
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const fallback = { detail: `The server answered ${response.status} ${response.statusText}.` };
  throw new Refusal(response.status, await response.json().catch(() => fallback));
}

/** For requests that change nothing. */
export const call = async (method, path, options) => (await send(method, path, options)).content;

/**
 * Sends a change so that it takes effect once. Until its outcome is known, the same request keeps its
 * Idempotency-Key, even across a reload. Resolves to `{status, content}`.
 */
export async function sendOnce(method, path, { query = {}, body } = {}) {
  const slot = `unsettled/${method} ${path}`;
  const request = digest(JSON.stringify([query, body instanceof File ? [body.name, body.size, body.lastModified] : body]));
  const earlier = session.get(slot);
  const again = earlier?.request === request && Date.now() - earlier.at < RETRY_MILLISECONDS;
  const key = again ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  session.set(slot, { request, key, at: Date.now() });
  try {
    const reply = await send(method, path, { query, body, key });
    session.remove(slot);
    return reply;
  } catch (error) {
    if (!error.passing) session.remove(slot);
    else error.message += " This may not have been saved. Send it again: it will count only once.";
    throw error;
  }
}

export const change = async (method, path, options) => (await sendOnce(method, path, options)).content;

function digest(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return `${text.length}:${hash}`;
}

/** A cut connection can hang without an error, so a read gives up after `seconds`. */
export const get = (path, query, signal, seconds = READ_SECONDS) => call("GET", path, { query, signal, seconds });

/** Every page of a list. */
export async function list(path, things, signal) {
  const all = [];
  for (let page = {}; page.next !== null; all.push(...page[things])) {
    page = await get(path, { limit: 1000, cursor: page.next }, signal);
  }
  return all;
}

export async function download(filename, path, query, method = "GET", body = undefined) {
  const href = URL.createObjectURL(await call(method, path, { query, body, as: "blob" }));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
