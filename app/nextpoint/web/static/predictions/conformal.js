import { call } from "../api.js";
import { chartCard } from "../charts.js";
import { h, remark, tile } from "../dom.js";
import { choice, converted, flag, group, only, toNumber, words } from "../fields.js";
import { counted, percent, shown } from "../format.js";
import { isFittedOn, rateName, SCORES } from "./kinds.js";

// No name of a calibrator starts so.
const SPLIT = "(split)";

export const CONFORMAL = {
  things: "conformal",
  noun: "conformal",
  title: "Conformal prediction",
  note: ({ classes }) => `Turn each prediction into ${classes ? "a set of classes" : "an interval"} that holds the truth at the rate you choose.`,
  suits: (fit, { suits, columns }) =>
    suits.scores.includes(fit.score) && [null, ...suits.conditional].includes(fit.conditional) && (!fit.weighted || "weight" in columns),
  output: "predict",
  outputName: ({ classes }) => (classes ? "sets" : "intervals"),
  fields,
  report,
};

/** A coverage in percent, whose value is `alpha`. */
export function coverageField(label, options) {
  function parse(typed) {
    const wanted = toNumber(typed.replace(/\s*%$/, ""));
    if (!(wanted >= 1 && wanted < 100)) throw new Error("give a percentage from 1 to below 100, such as 90.");
    // Rounded, so that 99.9 gives the decimal 0.001: the threshold's rank is exact in it.
    return Number(((100 - wanted) / 100).toFixed(12));
  }
  return words(label, { parse, spell: (alpha) => String(Number((100 - 100 * alpha).toFixed(10))), ...options });
}

/** Only what the upload allows is offered. */
function fields({ upload, calibrators }) {
  const { suits } = upload;
  const givesSets = ({ abstain }) => !abstain;
  // A regression's calibrator scales `std`, which only one score uses.
  const fixesScore = ({ calibrator }) => calibrator && upload.kind === "regression";
  const usable = calibrators.filter((fit) => fit.predictions.name !== upload.name && fit.kind === upload.kind && suits.calibrators.includes(fit.method));
  const first = choice("Calibrator first", [["", "None"], [SPLIT, "Fit one on half the rows"], ...usable.map(({ name }) => [name, name])]);
  const guarantees = [["", "Overall"], ...suits.conditional.map((each) => [each, `In each ${each}`])];
  return group(
    {
      alpha: coverageField(`${rateName(upload)}, %`, { needed: true, value: 0.1 }),
      score: only((typed) => givesSets(typed) && suits.scores.length > 1 && !fixesScore(typed), choice("Score", suits.scores.map((score) => [score, SCORES[score] ?? score]))),
      conditional: only((typed) => givesSets(typed) && guarantees.length > 1, choice("Guarantee", guarantees)),
      calibrator: only(() => suits.calibrators.length > 0, converted(first, { read: (name) => (name === SPLIT ? {} : name) })),
      abstain: only(() => suits.abstain, flag("Give one class or abstain, and be right at that rate when answering")),
      adapt: only((typed) => givesSets(typed) && suits.adapt, flag("Adapt to the labels that arrive later")),
      remember: flag("Remember answers by their id"),
    },
    { layout: ({ abstain, adapt, remember, ...main }) => h("div.stack", h("div.row", Object.values(main)), h("div.tools.checks", adapt, remember, abstain)) },
  );
}

export function sizeTile(fit, size) {
  if (fit.abstain) return tile("Answered", percent(size), "of the rows");
  const text = size === null ? "unbounded" : shown(size, 3);
  return fit.classes ? tile("Mean set size", text, `of ${fit.classes.length} classes`) : tile("Mean width", text, "of the intervals");
}

async function report(fit, upload, signal) {
  const promise = remark([fit.summary, ...fit.notices].join(" "), fit.bounded ? "info" : "warm");
  if (!upload) return promise;
  const path = `v1/conformal/${fit.name}`;
  const found = await call("POST", `${path}/evaluate`, { body: { predictions: upload.name }, signal });
  const threshold = fit.conditional ? `by ${fit.conditional}` : fit.bounded ? shown(fit.threshold) : "unbounded";
  return [
    h(
      "div.tiles",
      tile(rateName(fit), percent(found.coverage), `target ${percent(found.target)}`),
      sizeTile(fit, found.mean_size),
      fit.classes && !fit.abstain && tile("Empty sets", shown(found.empty_sets), `of ${counted(found.rows, "row")}`),
      tile("Threshold", threshold, `${fit.score}, from ${counted(fit.rows, "row")}`),
    ),
    promise,
    // Its own rows meet the target by construction, so they are no evidence that it holds.
    (!found.holds || !isFittedOn(fit, upload)) && remark([found.summary, ...found.notices].join(" "), found.holds ? "good" : "bad"),
    chartCard({
      title: fit.classes ? "Coverage and set sizes" : "Coverage",
      path: `${path}/coverage`,
      query: (width) => ({ predictions: upload.name, width }),
      signal,
    }),
  ];
}
