// A parameter's values as they are typed: `1,4-dioxane, water`, or one on each line.

import { isNumber } from "../fields.js";
import { counted, spelled } from "../format.js";

const isQuoted = (item) => /^".*"$/s.test(item);
const isList = (item) => item.startsWith("[") && item.endsWith("]") && isBalanced(item.slice(1, -1));
const isFlag = (item) => /^(true|false)$/i.test(item);
// 007 and a long serial number are names: as numbers they would come back changed.
const isQuantity = (item) => isNumber(item) && !/^(\+|-?0\d|\d{16})/.test(item);

function isBalanced(text) {
  let depth = 0;
  return [...text].every((letter) => (depth += (letter === "[") - (letter === "]")) >= 0) && depth === 0;
}

/** At line ends, or on one line at commas that have a space beside them. Brackets and quotes keep theirs. */
function separated(text, inList) {
  const pieces = text.split(text.includes("\n") ? /(\n)/ : inList ? /(,)/ : /(,\s|\s,|,$)/);
  const bracketed = isBalanced(text);
  const isOpen = (item) => (bracketed && !isBalanced(item)) || (/^\s*"/.test(item) && !isQuoted(item.trim()));
  const items = [pieces[0]];
  for (let index = 1; index < pieces.length; index += 2) {
    const joined = pieces[index] !== "\n" && isOpen(items.at(-1));
    items.push(joined ? items.pop() + pieces[index] + pieces[index + 1] : pieces[index + 1]);
  }
  return items.map((item) => item.trim().replace(/(?<=.),$/, "")).filter(Boolean);
}

/** Beside null, lists and quoted text: numbers if all are numbers, booleans if all are booleans, and otherwise text. */
function typedAs(items, known) {
  const bySpelling = new Map(known.map((value) => [spelled(value), value]));
  const plain = items.filter((item) => item !== "null" && !isList(item) && !isQuoted(item));
  const areNumbers = plain.every(isQuantity) && new Set(plain.map(Number)).size === new Set(plain).size;
  const read = areNumbers ? Number : plain.every(isFlag) ? (item) => /true/i.test(item) : String;
  return items.map((item) => {
    if (bySpelling.has(item)) return bySpelling.get(item);
    if (isQuoted(item)) return item.slice(1, -1);
    return item === "null" ? null : isList(item) ? typedAs(separated(item.slice(1, -1), true), []) : read(item);
  });
}

/** An item that is spelled like one of the `known` values is that value. */
export const toChoices = (text, known = []) => typedAs(separated(text.trim(), false), known ?? []);

export const toChoice = (text, known = []) => typedAs([text], known)[0];

/** The values of a new parameter. One value that holds commas was more likely meant as several. */
export function toValues(text, known) {
  const values = toChoices(text, known);
  if (values.length > 1 || isQuoted(text) || isList(text) || !text.includes(",")) return values;
  throw new Error("put a space after each comma that separates values, or each value on its own line. Put a single value in quotes.");
}

export function spellChoices(values) {
  const items = values.map((value) => (typeof value === "string" && /^\s|\s$|,\s|\s,|,$|^"|^$/.test(value) ? `"${value}"` : spelled(value)));
  return items.join(items.length > 12 ? "\n" : ", ");
}

/** What was understood, to show as it is typed. */
export function tally(values) {
  const noun = values.every((value) => typeof value === "number") ? "number" : "value";
  return `${counted(values.length, noun)}: ${values.slice(0, 20).map(spelled).join(" | ")}${values.length > 20 ? " | …" : ""}`;
}
