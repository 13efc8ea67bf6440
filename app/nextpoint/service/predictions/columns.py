"""Which column holds what, where the options do not say."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nextpoint.errors import Invalid
from nextpoint.service.predictions import multilabel
from nextpoint.service.predictions.classes import classes_of_columns
from nextpoint.spec.predictions.uploads import Columns
from nextpoint.tables import Column, Table, fold
from nextpoint.tables.names import listed, quoted

# Folded, so that `Y_True` is `y true`.
_USUAL_NAMES = {
    "label": ("label", "labels", "y", "y true", "true label", "true class", "true", "truth", "target", "obs",
              "observed", "actual", "ground truth"),
    "probabilities": ("probabilities", "probability", "probs", "prob", "proba", "p", "y prob", "y proba"),
    "logits": ("logits", "logit"),
    "predicted": ("predicted", "pred", "prediction", "pred label", "predicted label", "predicted class", "y pred"),
    "confidence": ("confidence", "conf"),
    "mean": ("mean", "mu", "predicted", "pred", "prediction", "y pred", "yhat", "y hat"),
    "std": ("std", "sigma", "sd", "stddev"),
    "lower": ("lower", "lo", "low"),
    "upper": ("upper", "hi", "high"),
    "group": ("group", "groups"),
}  # fmt: skip
_ALL_USUAL_NAMES = {name for names in _USUAL_NAMES.values() for name in names}
_ROLES = {*_USUAL_NAMES, "id", "weight"}
_USUAL_IDS = ("id", "ids")
_LIKE_AN_ID = re.compile(r"(^|[\W_])(?i:ids?|index|row|key|uuid)$|[a-z]I[dD]$")
_ARRAY_KEYS = ("labels", "probabilities", "logits", "confidence", "mean", "lower")
# Each is one way for a file to give a model's outputs.
_FORMS = (
    {"probabilities"},
    {"logits"},
    {"probabilities_prefix"},
    {"logits_prefix"},
    {"predicted", "confidence"},
    {"mean", "std", "lower", "upper"},
)
_OUTPUTS = set().union(*_FORMS)
_HOW_TO_NAME = (
    "Name them with probabilities= or logits= (once per class, or with _prefix=), "
    "predicted= and confidence=, or mean= with std= or lower= and upper=."
)
_SAMPLE_ROWS = 1000
# A regression's labels can be whole numbers, but so few of them suggest classes.
_FEW_LABELS = 20

Choice = dict[str, Any]
"""Fields of `Columns` that are set."""


def chosen(options: Columns) -> Choice:
    return options.model_dump(include=set(Columns.model_fields), exclude_defaults=True)


def header_hints(choice: Choice) -> list[str]:
    """Names that mark the header row."""
    named = {role: value for role, value in choice.items() if role in _USUAL_NAMES}
    return column_names(named) or list(_ALL_USUAL_NAMES - {"true", "low", "high"})


def column_names(choice: Choice) -> list[str]:
    values = [value for role, value in choice.items() if role in _ROLES]
    return [name for value in values for name in (value if isinstance(value, list) else [value])]


def drop_ignored(table: Table, given: Choice, fitted: Choice) -> Table:
    """Without the columns that `ignore` names. Those that the fit's upload ignored go too, unless they are named."""
    named = set(map(table.find, column_names(given)))
    ignored = set(map(table.column, given.get("ignore", ())))
    if both := [column.name for column in ignored if column in named]:
        raise Invalid.at("ignore", detail=f"the column {listed(both)} is also named for a use")
    ignored |= {column for name in fitted.get("ignore", ()) if (column := table.find(name)) and column not in named}
    if len(ignored) == len(table.columns):
        raise Invalid.at("ignore", detail="leaves no column")
    return replace(table, columns=[column for column in table.columns if column not in ignored]) if ignored else table


def for_upload(table: Table, given: Choice, is_multilabel: bool) -> Choice:
    choice = _usual(table, "label", "group", taken=given) | _weights(table, given, {}) | given
    if "label" not in choice:
        choice["label"] = _only_possible_label(table, choice)
    column = table.column(choice["label"])
    if is_multilabel or column.holds_lists:
        choice["multilabel"] = "true"
    if is_inferred := not has_outputs(choice):
        labels = multilabel.names_in(table, column) if "multilabel" in choice else table.distinct(column)[0]
        if not labels:
            raise Invalid(f"Column {quoted(choice['label'])} has no values.")
        choice |= _as_top_class(table, choice, _outputs(table, choice, labels), labels)
    choice |= _id(table, choice, {})
    if is_inferred and (unused := _unused(table, choice)):
        table.notices.append(f"Columns that were not used: {listed(unused)}.")
    return _checked(table, choice, given)


def for_new_rows(
    table: Table, given: Choice, fitted: Choice, classes: list[str] | None, *, may_lack_outputs: bool = False
) -> Choice:
    """Without options, rows are read as the fit's upload was if they have its columns, and otherwise by name."""
    choice = _usual(table, "label", "group", taken=given) | _weights(table, given, fitted)
    kept = ("label", "group", "weight")
    choice |= {role: fitted[role] for role in kept if role in fitted and table.find(fitted[role])}
    choice |= given
    if table.sent_as_arrays and any(name in _ARRAY_KEYS and name != "labels" for name in table.names):
        fitted = {role: value for role, value in fitted.items() if role not in _OUTPUTS}
    if not has_outputs(choice):
        outputs = {role: value for role, value in fitted.items() if role in _OUTPUTS and _present(table, role, value)}
        whole = any(role in outputs for role in _OUTPUTS - {"predicted", "std", "lower", "upper"})
        others = choice | _id(table, choice, fitted) if may_lack_outputs else choice
        with contextlib.suppress(*[Invalid] * may_lack_outputs):
            choice |= outputs if whole or {"lower", "upper"} <= outputs.keys() else _outputs(table, others, classes)
    return _checked(table, choice | _id(table, choice, fitted), given)


def has_outputs(choice: Choice) -> bool:
    return bool(_OUTPUTS & choice.keys())


def with_prefix(table: Table, prefix: str, choice: Choice) -> dict[str, Column]:
    """The columns that start so, by the rest of their names."""
    others = {table.find(choice[role]) for role in ("label", "group", "id", "weight") if role in choice}
    # tidymodels writes the predicted class as `.pred_class`, beside `.pred_cat` and `.pred_dog`.
    if (predicted := table.find(f"{prefix}class")) and not table.holds_numbers(predicted):
        others.add(predicted)
    return {
        column.name[len(prefix) :].strip(): column
        for column in table.columns
        if column.name.lower().startswith(prefix.lower()) and len(column.name) > len(prefix) and column not in others
    }


def _present(table: Table, role: str, value: str | list[str]) -> bool:
    if isinstance(value, list):
        return all(map(table.find, value))
    return bool(with_prefix(table, value, {}) if role.endswith("_prefix") else table.find(value))


def _usual(table: Table, *roles: str, taken: Choice) -> Choice:
    """For each role that is still open, the one column with a name usual for it."""
    used = {fold(name) for name in column_names(taken)}
    found = {}
    for role in set(roles) - taken.keys():
        names = [name for name in table.names if fold(name) in _USUAL_NAMES[role] and fold(name) not in used]
        if role == "label" and len(names) > 1:
            # `y` and `true` are also names of classes.
            names = [name for name in names if fold(name) not in ("y", "true")] or names
        if len(names) > 1:
            raise Invalid(f"Any of the columns {listed(names)} could be the {role}. Choose one with {role}=.")
        if names:
            found[role] = names[0]
    return found


def _weights(table: Table, given: Choice, fitted: Choice) -> Choice:
    """Only in a request's arrays, or for a fit that needs them. In a file, weights are more often a measurement."""
    is_request = table.sent_as_arrays and not given and any(name in _ARRAY_KEYS for name in table.names)
    return {"weight": "weights"} if "weights" in table.names and (is_request or "weight" in fitted) else {}


def _id(table: Table, choice: Choice, fitted: Choice) -> Choice:
    """Chosen last, among the columns that are left, since `id` may also be a class."""
    if "id" not in choice:
        unused = set(_unused(table, choice))
        for usual in filter(None, [fitted.get("id"), *_USUAL_IDS]):
            found = [column for column in table.columns if column.name in unused and fold(column.name) == fold(usual)]
            if len(found) == 1 and not pa.types.is_nested(found[0].values.type):
                return {"id": found[0].name}
    return {}


def _only_possible_label(table: Table, choice: Choice) -> str:
    used = {fold(name) for name in column_names(choice)} | _ALL_USUAL_NAMES
    rest = [column for column in table.columns if fold(column.name) not in used and not column.holds_lists]
    if len(rest) > 1 or any(_is_like_an_id(table, column) for column in rest):
        rest = [column for column in rest if not table.holds_numbers(column)]
        rest = [column for column in rest if all(map(table.find, table.distinct(column)[0][:_FEW_LABELS]))]
    if len(rest) != 1:
        raise Invalid(f"Name the column of true values with label=. The file's columns are {listed(table.names)}.")
    return rest[0].name


def _is_like_an_id(table: Table, column: Column) -> bool:
    """A column such as `class_id` has such a name too, but repeats itself."""
    is_named_so = bool(_LIKE_AN_ID.search(column.name))
    return fold(column.name) in _USUAL_IDS or (is_named_so and len(table.distinct(column)[0]) == len(table))


def _outputs(table: Table, choice: Choice, labels: list[str] | None) -> Choice:
    readings = list(_probability_readings(table, choice, labels or []))
    top = {} if readings else _usual(table, "confidence", taken=choice)
    if top:
        readings.append(top | _usual(table, "predicted", taken=choice))
    elif regression := _regression_reading(table, choice, labels, beside_probabilities=bool(readings)):
        readings.append(regression)
    if not readings and labels:
        rest = [column.name for column in _open_numeric_columns(table, choice) if _in_unit_range(table, column)]
        if len(rest) == 1 and len(labels) <= 2 and fold(rest[0]) not in _ALL_USUAL_NAMES:
            readings.append({"probabilities": rest})
            table.notices.append(f"Column {quoted(rest[0])} was taken for the probability of the positive class.")
        elif len(rest) > 1 and classes_of_columns(rest, labels[:_SAMPLE_ROWS]) != rest:
            readings.append({"probabilities": rest})
    if len(readings) != 1:
        doubt = "more than one set of columns could" if readings else "it is not clear which columns"
        raise Invalid(f"Of {listed(table.names)}, {doubt} hold the predictions. {_HOW_TO_NAME}")
    return readings[0]


def _as_top_class(table: Table, choice: Choice, outputs: Choice, labels: list[str]) -> Choice:
    """Beside a predicted class, one column of probabilities may be that class's and not the positive one's."""
    names = outputs.get("probabilities", [])
    if len(names) != 1 or table.column(names[0]).holds_lists or fold(names[0]) not in _USUAL_NAMES["probabilities"]:
        return outputs
    if not (predicted := _usual(table, "predicted", taken=choice)):
        return outputs
    classes = set(map(fold, table.distinct(table.column(predicted["predicted"]))[0]))
    if len(classes) > 2 and len(set(map(fold, labels)) & classes) > 2:
        return predicted | {"confidence": names[0]}
    if len(classes) == 2 and not (table.numbers(table.column(names[0]), "fraction") < 0.5).any():
        raise Invalid(
            f"Column {quoted(names[0])} is never below 0.5, so it may be about the predicted class or the positive "
            "one. Name it with confidence= and predicted=, or with probabilities=."
        )
    return outputs


def _unused(table: Table, choice: Choice) -> list[str]:
    used = set(map(table.column, column_names(choice)))
    for role in choice.keys() & {"probabilities_prefix", "logits_prefix"}:
        used.update(with_prefix(table, choice[role], choice).values())
    return [column.name for column in table.columns if column not in used]


def _probability_readings(table: Table, choice: Choice, labels: list[str]) -> Iterator[Choice]:
    keys = {fold(label) for label in labels[:_SAMPLE_ROWS]}
    for role, name in _usual(table, "probabilities", "logits", taken=choice).items():
        if fold(name) not in keys:
            yield {role: [name]}
    if not keys:
        return
    numeric = _open_numeric_columns(table, choice)
    endings = {label.lower() for label in labels[:_SAMPLE_ROWS]} | keys
    prefixes: dict[str, int] = {}
    for name in (column.name for column in numeric):
        for cut in range(len(name)):
            if (name[cut:].lower() in endings or (not cut and fold(name) in keys)) and not name[:cut][-1:].isdigit():
                prefixes[name[:cut]] = prefixes.get(name[:cut], 0) + 1
    numbered = all(map(str.isdigit, keys))
    for prefix, count in prefixes.items():
        # One column alone is no pattern: `prob` is not about the class `b`.
        if count < max(prefixes.values()) or (count == 1 and prefix[-1:].isalpha() and not numbered):
            continue
        if prefix:
            yield {"logits_prefix" if "logit" in prefix.lower() else "probabilities_prefix": prefix}
        else:
            yield {"probabilities": _class_columns(table, numeric, keys)}


def _class_columns(table: Table, numeric: list[Column], keys: set[str]) -> list[str]:
    """Those named as labels, and those of classes that no row has, if the rows then add up to 1."""
    named = [column for column in numeric if fold(column.name) in keys]
    if len(named) < len(numeric):
        wider = [column for column in numeric if fold(column.name) in keys or _in_unit_range(table, column)]
        for columns in wider, [column for column in wider if fold(column.name) in keys or not _is_usual(column)]:
            if np.isclose(sum(_sample(table, column) for column in columns), 1, atol=0.02).mean() > 0.9:
                return [column.name for column in columns]
    return [column.name for column in named]


def _regression_reading(
    table: Table, choice: Choice, labels: list[str] | None, *, beside_probabilities: bool
) -> Choice:
    found = _usual(table, "mean", "std", "lower", "upper", taken=choice)
    found = {role: name for role, name in found.items() if table.holds_numbers(table.column(name))}
    if "lower" not in found or "upper" not in found:
        found = {role: name for role, name in found.items() if role in ("mean", "std") and "mean" in found}
    looks_like_classes = labels and len(labels) <= _FEW_LABELS and not any("." in x or "," in x for x in labels)
    may_be_a_class = list(found) == ["mean"] and fold(found["mean"]) in _USUAL_NAMES["predicted"]
    return {} if may_be_a_class and (looks_like_classes or beside_probabilities) else found


def _is_usual(column: Column) -> bool:
    return fold(column.name) in _ALL_USUAL_NAMES


def _open_numeric_columns(table: Table, choice: Choice) -> list[Column]:
    used = {table.find(name) for name in column_names(choice)}
    return [column for column in table.columns if column not in used and table.holds_numbers(column)]


def _sample(table: Table, column: Column) -> np.ndarray:
    """NaN throughout where the column cannot be read."""
    with contextlib.suppress(Invalid):
        return table.numbers(Column(column.name, column.values[:_SAMPLE_ROWS]), "fraction")
    return np.full(min(len(table), _SAMPLE_ROWS), np.nan)


def _in_unit_range(table: Table, column: Column) -> bool:
    values = _sample(table, column)
    return not ((values < 0) | (values > 1)).any()


def _checked(table: Table, choice: Choice, given: Choice) -> Choice:
    forms = [sorted(form & choice.keys()) for form in _FORMS if form & choice.keys()]
    if len(forms) > 1:
        raise Invalid(f"{forms[0][0]}= and {forms[1][0]}= are different kinds of prediction. Leave one out.")
    for role, partner in (("lower", "upper"), ("upper", "lower"), ("std", "mean"), ("predicted", "confidence")):
        if role in choice and partner not in choice:
            raise Invalid(f"{role}= needs {partner}= as well.")
    used = [table.column(name) for name in column_names(choice)]
    if len(set(used)) < len(used):
        twice = next(column.name for column in used if used.count(column) > 1)
        raise Invalid(f"The column {listed([twice])} is named twice in the options. Each column has one use.")
    if table.sent_as_arrays and not given and any(column.name in _ARRAY_KEYS for column in used):
        _refuse_unknown_fields(_unused(table, choice))
    return choice


def _refuse_unknown_fields(unknown: list[str]) -> None:
    if unknown:
        raise Invalid(
            f"The fields {listed(unknown)} are not known, or do not go with the others. "
            "Correct or remove them, or name the columns to use in the query."
        )
