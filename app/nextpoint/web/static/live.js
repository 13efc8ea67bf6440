// Keeping a page up to date without loading the server.

const POLL_MILLISECONDS = 2000;
// What took a second to make is not asked for again for this many.
const REST = 5;

/** Calls `refresh` every few seconds while the tab is in view, until `signal` aborts. */
export function poll(refresh, signal) {
  const banner = document.getElementById("offline");
  const turn = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) {
        await refresh();
        banner.hidden = true;
      }
    } catch (error) {
      if (signal.aborted) return;
      banner.textContent = `Not up to date. ${error.message} Trying again…`;
      banner.hidden = false;
    }
    setTimeout(turn, POLL_MILLISECONDS);
  };
  signal.addEventListener("abort", () => (banner.hidden = true));
  setTimeout(turn, POLL_MILLISECONDS);
}

/**
 * Runs `load` one call at a time. `now()` is for what the user asked for; `soon()` is for new data, and waits in
 * proportion to what the last call cost. `load` gets a function that says whether its answer is still wanted.
 */
export function paced(load, signal) {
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
    const started = performance.now();
    running = true;
    urgent = due = false;
    await load(() => !urgent && !signal.aborted);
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
