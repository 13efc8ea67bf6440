// What the kinds of predictions and of fits are called.

const KINDS = { multiclass: "class probabilities", binary: "binary", top_class: "top class only", regression: "regression", multilabel: "several labels a row" };

export const described = ({ kind, classes }) => `${KINDS[kind] ?? kind}${kind === "multiclass" && classes ? `, ${classes.length} classes` : ""}`;

export const METHODS = {
  temperature: "Temperature scaling",
  platt: "Platt scaling",
  isotonic: "Isotonic regression",
  histogram: "Histogram binning",
  label_smoothing: "Label smoothing",
  variance_scaling: "Variance scaling",
};

export const SCORES = {
  lac: "Smallest sets (lac)",
  aps: "Adaptive (aps)",
  raps: "Adaptive, regularised (raps)",
  absolute: "One width (absolute)",
  normalized: "Scaled by std (normalized)",
  cqr: "From the bounds (cqr)",
};

/** What a conformal predictor's promised rate is a share of. */
export const rateName = ({ abstain, kind }) => (abstain ? "Right when answering" : kind === "multilabel" ? "Share of labels found" : "Coverage");

/** Whether a fit was made on the rows that this upload holds now. */
export const isFittedOn = ({ predictions }, { uid, version }) => predictions.uid === uid && predictions.version === version;

export const haveSameClasses = (first, second) => first.kind === second.kind && String(first.classes?.toSorted()) === String(second.classes?.toSorted());
