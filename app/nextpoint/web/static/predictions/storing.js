import { call } from "../api.js";
import { confirm } from "../dom.js";

/** Stores an upload or a fit. The server says whether its name is taken, since a page's own list may be old. */
export async function store(path, { query, body }, question, consequence) {
  try {
    return await call("PUT", path, { query: { ...query, replace: false }, body });
  } catch (error) {
    if (error.status !== 409) throw error;
    await confirm(question, consequence, "Replace it");
    return call("PUT", path, { query, body });
  }
}
