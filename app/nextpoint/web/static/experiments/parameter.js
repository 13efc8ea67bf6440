// The fields that define one parameter, and those that refer to the parameters as they are being typed.

import { fold, h } from "../dom.js";
import { choice, flag, group, number, only, pairsOf, text, toNumber, converted, words } from "../fields.js";
import { spelled } from "../format.js";
import { spellChoices, tally, toChoice, toChoices, toValues } from "./choices.js";

const TYPES = [["float", "Number"], ["int", "Whole number"], ["categorical", "Choice"], ["ordinal", "Ordered choice"]];
const CONFIDENCES = [["", "Medium"], ["low", "Low"], ["high", "High"]];

const isChoice = ({ type }) => type === "categorical" || type === "ordinal";
const isRange = (typed) => !isChoice(typed);

/** Makes fields that name a parameter, or its values. `rows()` gives the parameters' own fields. */
export function references(rows) {
  const names = () => rows().map((row) => row.typed().name.trim());
  const valuesOf = (key) => rows()[names().indexOf(key.typed().trim())]?.values();
  const parameter = (label = "Parameter") => words(label, { needed: true, suggest: names });
  const oneValue = (key) => (typed) => (valuesOf(key) ? toChoice(typed, valuesOf(key)) : toNumber(typed));
  const value = (key, label = "Value") =>
    text(label, { needed: true, parse: oneValue(key), spell: spelled, suggest: () => valuesOf(key)?.map(spelled) ?? [] });
  const anyOf = (key) => text("Is one of", { needed: true, parse: (typed) => toChoices(typed, valuesOf(key)), spell: spellChoices });
  return {
    names,
    parameter,
    value,
    point: (noun, options) => pairsOf(noun, parameter, value, options),
    conditions: (options) => pairsOf("condition", parameter, anyOf, options),
  };
}

function descriptors() {
  const parse = (typed) => typed.split(/,?\s+|;/).filter(Boolean).map(toNumber);
  const numbers = () => words("Its number for each value, in order", { needed: true, parse, spell: (all) => all.join(", "), placeholder: "-5.1, -4.8" });
  const pairs = pairsOf("descriptor", () => words("Descriptor", { needed: true }), numbers);
  pairs.node.append(h("p.note", "Choices and their descriptors can also come from a table, under Definition, once the experiment exists."));
  return pairs;
}

export function parameterFields(refer) {
  const USUAL = "with a comma and a space between them, or one on each line";
  const understood = h("span", USUAL);
  const listed = text("Values", { needed: true, control: h("textarea", { rows: 1, spellcheck: "false" }), hint: understood, parse: toValues, spell: spellChoices });
  let known = [];
  const values = () => (isChoice(row.typed()) ? toChoices(listed.typed(), known) : null);
  const guess = (typed) => (values() ? toChoice(typed, values()) : toNumber(typed));
  const row = group(
    {
      name: words("Name", { needed: true }),
      type: choice("Type", TYPES),
      low: only(isRange, number("From")),
      high: only(isRange, number("To")),
      step: only(isRange, number("Step", { placeholder: "any" })),
      log: only(isRange, flag("Log scale")),
      values: only(isChoice, listed),
      guess: text("Your guess at the best", { parse: guess, spell: spelled, placeholder: "none", suggest: () => values()?.map(spelled) ?? [] }),
      confidence: only(({ guess }) => guess.trim(), choice("Confidence in it", CONFIDENCES)),
      when: refer.conditions({ adding: "Use it only when…" }),
      descriptors: only(({ type }) => type === "categorical", descriptors()),
    },
    {
      layout: ({ guess, confidence, when, descriptors, ...main }) =>
        h("div.contents", Object.values(main), fold("Guess, conditions and descriptors", h("div.row", guess, confidence), when, descriptors)),
    },
  );
  listed.control.addEventListener("input", () => (understood.textContent = listed.typed().trim() ? tally(values()) : USUAL));

  // A null that belongs to one type must not follow the parameter into another.
  function write(parameter) {
    known = parameter?.values ?? [];
    return Object.fromEntries(Object.entries(parameter ?? {}).filter(([key, value]) => value !== null || key === "guess"));
  }
  return { ...converted(row, { write }), values };
}
