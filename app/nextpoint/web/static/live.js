// Keeping a page up to date without loading the server.

import { get } from "./api.js";

const POLL_MILLISECONDS = 2000;
/** How long a poll waits for its answer. */
export const POLL_SECONDS = 15;
// What took a second to make is not asked for again for this many.
const REST = 5;
const LONGEST_PAUSE_MILLISECONDS = 8000;

const troubles = new Map();

function setTrouble(source, message) {
  if (message) troubles.set(source, message);
  else troubles.delete(source);
  const [first] = troubles.values();
  Object.assign(document.getElementById("offline"), { hidden: !first, textContent: `Not up to date. ${first} Trying again…` });
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Every read of a page goes through this: it tries until the server is back, and meanwhile a banner says so. */
export async function persist(load, signal) {
  const source = {};
  const clear = () => setTrouble(source);
  signal.addEventListener("abort", clear);
  try {
    for (let wait = 500; ; wait = Math.min(2 * wait, LONGEST_PAUSE_MILLISECONDS)) {
      signal.throwIfAborted();
      try {
        return await load();
      } catch (error) {
        if (!error.passing || signal.aborted) throw error;
        setTrouble(source, error.message);
      }
      await pause(wait);
    }
  } finally {
    signal.removeEventListener("abort", clear);
    clear();
  }
}

/** Calls `refresh` every few seconds while the tab is in view, until `signal` aborts. */
export async function poll(refresh, signal) {
  signal.addEventListener("abort", () => setTrouble(refresh));
  for (await pause(POLL_MILLISECONDS); !signal.aborted; await pause(POLL_MILLISECONDS)) {
    if (document.hidden) continue;
    const failure = await persist(refresh, signal).then(() => null, (error) => error);
    if (!signal.aborted) setTrouble(refresh, failure?.message);
  }
}

let wasCut = false;

/** A part of the dashboard that is fetched when it is first wanted. `load` imports its module. */
export function lazy(load, name) {
  // A browser may remember that an import has failed, so once the server is back only a reload helps.
  async function recover(error) {
    if (error instanceof TypeError) {
      const hadBeenCut = wasCut;
      wasCut = true;
      await get("dashboard/visitor", {}, undefined, POLL_SECONDS);
      wasCut = false;
      if (hadBeenCut) location.reload();
    }
    throw error;
  }
  return async (...values) => (await load().catch(recover))[name](...values);
}

/** Makes the page afresh. */
export const redraw = () => dispatchEvent(new Event("hashchange"));

/** Does so once the upload or the fit at `path` has been replaced, so that no page shows results of what has gone. */
export function redrawOnChange(path, { uid, version }, signal) {
  poll(async () => {
    const now = await get(path, {}, signal, POLL_SECONDS);
    if (now.uid !== uid || now.version !== version) redraw();
  }, signal);
}

/**
 * Runs `load` one call at a time. `now()` is for what the user asked for; `soon()` is for new data, and waits in
 * proportion to what the last call cost. `load` gets a function that says whether its answer is still wanted.
 * `failed` gets an error that trying again would not mend.
 */
export function paced(load, failed, signal) {
  let running = false;
  let urgent = false;
  let due = false;
  let restUntil = 0;
  let timer;

  async function next() {
    clearTimeout(timer);
    if (running || signal.aborted || !(urgent || due)) return;
    if (!urgent && performance.now() < restUntil) {
      timer = setTimeout(next, restUntil - performance.now());
      return;
    }
    let started;
    const attempt = () => {
      started = performance.now();
      urgent = due = false;
      return load(() => !urgent && !signal.aborted);
    };
    running = true;
    await persist(attempt, signal).catch((error) => signal.aborted || failed(error));
    running = false;
    restUntil = performance.now() + Math.min(REST * (performance.now() - started), 60_000);
    next();
  }

  return {
    now() {
      urgent = true;
      next();
    },
    soon() {
      due = true;
      next();
    },
  };
}
