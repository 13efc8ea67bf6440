// Numbers and times, for people to read.

export function shown(value, digits = 4) {
  if (value == null) return "–";
  if (typeof value !== "number") return String(value);
  const size = Math.abs(value);
  if (size < 1e15 && (Number.isInteger(value) || size >= 10 ** digits)) return Math.round(value).toLocaleString("en");
  if (size < 1e-3 || size >= 1e15) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return String(Number(value.toPrecision(digits)));
}

/** A parameter's value, which may be null or a list, with every digit. Undefined stays undefined. */
export const spelled = (value) => {
  if (Array.isArray(value)) return `[${value.map(spelled).join(", ")}]`;
  return value === undefined ? value : String(value);
};

/** A parameter's value, with numbers rounded. */
export const setting = (value, digits) => shown(typeof value === "number" ? value : spelled(value), digits);

export const percent = (share) => (share == null ? "–" : `${Number((100 * share).toFixed(1))}%`);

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
  if (parameter.values) return parameter.values.map(spelled).join(", ");
  if (parameter.prior) return `normal, mean ${parameter.prior.mean}, std ${parameter.prior.std}`;
  const stepped = parameter.step && !(parameter.type === "int" && parameter.step === 1);
  return `${parameter.low} to ${parameter.high}${stepped ? ` in steps of ${parameter.step}` : ""}${parameter.log ? ", log" : ""}`;
}

/** What an experiment is for. */
export function goal({ objectives, integral }) {
  if (integral) return `integrate ${objectives[0].name}`;
  return objectives.map(({ name, direction }) => `${direction === "minimize" ? "minimise" : "maximise"} ${name}`).join(", ");
}

/** The metrics that every result must hold. */
export const requiredMetrics = ({ objectives, outcome_constraints }) => [
  ...new Set([...objectives.map(({ name }) => name), ...outcome_constraints.map(({ metric }) => metric)]),
];
