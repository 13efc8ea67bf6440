// The server speaks of its routes and options. A page speaks of what is on the page.

const FIELDS = {
  max_trials: "Most trials",
  max_cost: "Most cost",
  low: "From",
  high: "To",
  log: "Log scale",
  when: "Only when",
  related: "Learn from",
  min_step: "Not before step",
  max_step: "Last step",
  sem: "Standard error",
  past_values: "Earlier values",
  remember: "Remember answers by their id",
};

/** What a column of predictions may hold, by the option that names it. */
export const ROLES = {
  label: "The truth",
  probabilities: "A class’s probability",
  logits: "A class’s logit",
  predicted: "The predicted class",
  confidence: "Its confidence",
  mean: "The predicted mean",
  std: "Its standard deviation",
  lower: "A lower bound",
  upper: "An upper bound",
  group: "A group",
  id: "The row’s id",
  weight: "The row’s weight",
};
const OPTIONS = { ...ROLES, positive: "Positive class", sheet: "Sheet", encoding: "Encoding" };
// Objects whose keys are the user's own names.
const BY_NAME = ["parameters", "values", "fixed", "sem", "censored"];

const label = (name) => (Object.hasOwn(FIELDS, name) ? FIELDS[name] : name.replaceAll("_", " "));
const unescaped = (part) => part.replaceAll("~1", "/").replaceAll("~0", "~");

export const pointerParts = (pointer) => pointer.split("/").slice(1).map(unescaped);

/** A file's rows come numbered as its spreadsheet numbers them. Any other list counts from 0. */
function place(pointer) {
  // A page sends one observation at a time.
  const parts = pointerParts(pointer.replace(/^\/observations\/0(?=\/)/, ""));
  if (parts.length === 2 && BY_NAME.includes(parts[0]) && !/^\d+$/.test(parts[1])) return parts[1];
  if (parts[0] === "rows") return [`Row ${parts[1]}`, ...parts.slice(2).slice(-1)].join(", ");
  return parts.map((part) => (/^\d+$/.test(part) ? ` ${Number(part) + 1}` : `, ${label(part)}`)).join("").slice(2);
}

const PHRASES = [
  [/add \?ids=own&repeats=keep/g, "choose “My own” and “Keep as replicates”"],
  [/add \?ids=trials/g, "choose “Trials’ ids”"],
  [/add \?ids=own/g, "choose “My own”"],
  [/add \?minimize=COLUMN or \?maximize=COLUMN/g, "use “Add result column”"],
  [/add \?parameter=COLUMN/g, "use “Add setting column”"],
  [/add \?repeats=keep/g, "choose “Keep as replicates”"],
  [/ To keep [^.]*, add \?outside=keep\./g, ""],
  [/ on purpose, PATCH \S+\./g, ", open the trial under Trials."],
  [/, or change the experiment with PATCH|, or add `related` by PATCH once it exists| by PATCH/g, ""],
  [/(\/observations\/0)?\/parameters: is outside the space: it breaks/g, "This point breaks the rule"],
  [/(\/observations\/0)?\/parameters: is outside the space: /g, ""],
  [/ (See GET \S+|GET \S+ lists those that there are)\./g, ""],
  [/; pass a longer `wait`/g, ""],
  [/ \(once per class, or with _prefix=\)/g, ""],
  [/missing=drop/g, "“Skip incomplete rows”"],
  [/say multilabel=true/g, "tick that under “How to read the file”"],
  [/decimal=point or decimal=comma/g, "“Decimal mark”, under “How to read the file”"],
  [/as in encoding=(\w+)/g, "such as $1, under “How to read the file”"],
  [new RegExp(`(?<=^| )(${Object.keys(OPTIONS).join("|")})=(?=[ .,)]|$)`, "g"), (_, option) => `“${OPTIONS[option]}”`],
  [/send \{"method": \.\.\.\} to fit one on a split/g, "choose “Fit one on half the rows”"],
  [/POST \/v1\/experiments\/\S+\/observations/g, "use “Import a table” there"],
  [/(?<=^|[;.] |\n)(\/[a-z_]+(?:\/[^/:;]+)*): /g, (_, pointer) => `${place(pointer)}: `],
  [/\b(max_trials|max_cost)\b(?!`)/g, "`$1`"],
  [/`([^`]+)`/g, (_, name) => `“${label(name)}”`],
];

// The server quotes the user's names and values, which are set aside so that no phrase rewords them.
const QUOTED = /(?<![\w{])("[^"\n]*"|'[^'\n]*')(?!\w)|\0/g;

export function inPageWords(text) {
  const quoted = [];
  const bare = String(text ?? "").replace(QUOTED, (found) => `\0${quoted.push(found) - 1}\0`);
  const said = PHRASES.reduce((said, [pattern, words]) => said.replace(pattern, words), bare);
  return said.replace(/\0(\d+)\0/g, (_, index) => quoted[index]);
}
