// What a tab remembers across a reload: things in its storage, and the options in its address.

// Servers under two paths of one host share the browser's storage.
const PREFIX = `nextpoint${location.pathname}`;

export const session = {
  get: (key) => JSON.parse(sessionStorage.getItem(PREFIX + key)),
  remove: (key) => sessionStorage.removeItem(PREFIX + key),
  keys: (start) => Object.keys(sessionStorage).flatMap((key) => (key.startsWith(PREFIX + start) ? key.slice(PREFIX.length) : [])),
  set(key, value) {
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      session.remove(key); // Too large. An older state must not come back in its place.
    }
  },
};

/** The page's options, as its address gives them. */
export const addressOptions = (usual) => ({ ...usual, ...Object.fromEntries(new URLSearchParams(location.hash.split("?")[1])) });

/** Puts those that differ from `usual` in the address, so that Back, a reload and a link all keep them. */
export function keepInAddress(options, usual) {
  const text = String(new URLSearchParams(Object.entries(options).filter(([name, value]) => String(value) !== String(usual[name]))));
  history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}${text && "?"}${text}`);
}
