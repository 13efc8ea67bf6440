// Numbers and times, for people to read.

const MOST_DIGITS = 12;

/** With `spread`, the distance over which such values vary, the digits that all of them share are not counted. */
export function shown(value, digits = 4, spread = 0) {
  if (value == null) return "–";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (spread > 0 && size > spread) digits = Math.min(digits + Math.floor(Math.log10(size / spread)), MOST_DIGITS);
  if (size < 1e15 && (Number.isInteger(value) || size >= 10 ** digits)) return Math.round(value).toLocaleString("en");
  if (size < 1e-3 || size >= 1e15) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return value.toLocaleString("en", { maximumSignificantDigits: digits, useGrouping: size >= 1e4 });
}

/** A parameter's value, which may be null or a list, with every digit. Undefined stays undefined. */
export const spelled = (value) => {
  if (Array.isArray(value)) return `[${value.map(spelled).join(", ")}]`;
  return value === undefined ? value : String(value);
};

/** A parameter's value, with numbers rounded as far as its range allows. A choice or a step is never rounded. */
export function setting(parameter, value, digits) {
  if (typeof value !== "number") return shown(spelled(value));
  if (parameter?.values || parameter?.step) return shown(value, MOST_DIGITS);
  return shown(value, digits, parameter?.prior?.std ?? parameter?.high - parameter?.low);
}

/** A metric's value. `spreads` are the server's, and lack a metric that has yet to vary. */
export function measured(spreads, name, value, digits = 4) {
  return Object.hasOwn(spreads, name) ? shown(value, digits, spreads[name]) : shown(value, digits + 3);
}

export const percent = (share) => (share == null ? "–" : `${Number((100 * share).toFixed(1))}%`);

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const counted = (count, noun) => `${shown(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${seconds < 10 ? shown(Number(seconds.toFixed(2)), 2) : Math.floor(seconds / size)} ${unit}`;
}

/** `now` is the server's time, since the browser's clock may be off. */
export function ago(time, now) {
  const seconds = (new Date(now) - new Date(time)) / 1000;
  return seconds < 10 ? "just now" : `${duration(seconds < 60 ? Math.floor(seconds / 10) * 10 : seconds)} ago`;
}

export const moment = (time) => time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** The values that a parameter takes. */
export function range(parameter) {
  if (parameter.values) return parameter.values.slice(0, 40).map(spelled).join(", ") + (parameter.values.length > 40 ? ", …" : "");
  if (parameter.prior) return `normal, mean ${parameter.prior.mean}, std ${parameter.prior.std}`;
  const stepped = parameter.step && !(parameter.type === "int" && parameter.step === 1);
  return `${parameter.low} to ${parameter.high}${stepped ? ` in steps of ${parameter.step}` : ""}${parameter.log ? ", log" : ""}`;
}

/** What an experiment is for. */
export function goal({ objectives, integral }) {
  if (integral) return `integrate ${objectives[0].name}`;
  const aim = ({ name, direction, target }) =>
    direction === "target" ? `bring ${name} to ${target}` : `${direction === "minimize" ? "minimise" : "maximise"} ${name}`;
  return objectives.map(aim).join(", ");
}

/** The metrics that every result must hold. */
export const requiredMetrics = ({ objectives, outcome_constraints }) => [
  ...new Set([...objectives.map(({ name }) => name), ...outcome_constraints.map(({ metric }) => metric)]),
];
