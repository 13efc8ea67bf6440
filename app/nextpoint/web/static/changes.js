// Changes that need the user's word first: over someone else's change, or outside the space.

import { change, get } from "./api.js";
import { confirm } from "./dom.js";
import { pointerParts } from "./wording.js";

const same = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);
const pick = (object, keys) => Object.fromEntries(keys.map((key) => [key, object[key] ?? null]));

/** The entries of `now` that differ from `before`. One that has gone is null. */
export const differences = (before, now) => pick(now, Object.keys({ ...before, ...now }).filter((key) => !same(before[key], now[key])));

/** Sends results or settings. Those outside the experiment's ranges are kept if the user says so. */
export async function sendResults(method, path, { query, body }) {
  try {
    return await change(method, path, { query, body });
  } catch (error) {
    if (!error.detail?.includes("outside=keep") || query?.outside) throw error;
    await confirm("Keep settings outside the ranges?", `${error.message}\nThe model will learn from them, and go on suggesting within the ranges.`, "Keep them");
    return change(method, path, { query: { ...query, outside: "keep" }, body });
  }
}

/**
 * Patches the thing at `path`, provided that its `guarded` fields are still as in `seen`, which the form was filled
 * from. Otherwise the user sees what has changed, and chooses. `labels` name those fields.
 */
export async function patch(path, body, seen, { guarded = Object.keys(body), labels = {} } = {}) {
  try {
    return await sendResults("PATCH", path, { body: { ...body, expected: pick(seen, guarded.filter((key) => key in seen)) } });
  } catch (error) {
    const changed = (error.errors ?? []).map(({ pointer }) => pointerParts(pointer)).filter(([first]) => first === "expected");
    if (error.status !== 409 || !changed.length) throw error;
    const now = await get(path);
    const lines = changed.map(([, key]) => `${labels[key] ?? key.replaceAll("_", " ")}: ${contrast(seen[key], now[key])}`);
    await confirm("Someone else has changed this", `Since this form was opened:\n${lines.join("\n")}`, "Save mine over it");
    return patch(path, body, now, { guarded, labels });
  }
}

/** What differs, and no more. */
function contrast(before, now) {
  if (!(before instanceof Object && now instanceof Object)) return `was ${brief(before)}, is now ${brief(now)}`;
  const part = (key) => `${now[key]?.name ?? before[key]?.name ?? key} ${contrast(before[key], now[key])}`;
  return Object.keys(differences(before, now)).slice(0, 4).map(part).join("; ");
}

const brief = (value) => (value == null ? "not set" : (value instanceof Object ? JSON.stringify(value) : String(value)).slice(0, 80));
