"""From a file to checked arrays."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.service.predictions import classes as class_names
from nextpoint.service.predictions import columns
from nextpoint.service.predictions.columns import Choice
from nextpoint.service.predictions.plain_rows import EXACT_SUM
from nextpoint.service.predictions.states import FitState
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.uploads import ColumnPreview, Preview, Reading, RowOptions, UploadOptions
from nextpoint.tables import Column, Table, fold, plain_label, read_table
from nextpoint.tables.cells import MISSING_WORDS, Percent
from nextpoint.tables.names import listed, quoted
from nextpoint.uncertainty.data import Classification, Predictions, Regression, two_columns

# Rounding to two decimals moves a sum by up to this much per class, and seldom by more than the cap in all.
_ROUNDING_PER_CLASS = 0.005
_ROUNDING_CAP = 0.05
_PREVIEW_ROWS = 5

NewRows = tuple[Predictions, np.ndarray, list[str]]
"""Rows with their classes in a fit's order; their row numbers; and notices."""


def read_upload(source: Path | bytes, options: UploadOptions) -> tuple[Predictions, Reading]:
    return _upload(_table(source, options, columns.chosen(options)), options)


def preview(source: Path | bytes, options: UploadOptions) -> Preview:
    table = _table(source, options, columns.chosen(options))
    try:
        reading, problem = _upload(table, options)[1], None
    except Invalid as error:
        reading, problem = None, error.detail
    first_rows = range(min(len(table), _PREVIEW_ROWS))
    shown = [
        ColumnPreview(
            name=column.name,
            numeric=table.holds_numbers(column),
            examples=[table.shown(column, row)[:80] for row in first_rows],
        )
        for column in table.columns
    ]
    return Preview(format=table.format, rows=len(table), columns=shown, reading=reading, problem=problem)


def read_new_rows(source: Path | bytes, options: RowOptions, fit: FitState) -> NewRows:
    given = columns.chosen(options)
    table = _table(source, options, given or fit.columns)
    choice = columns.for_new_rows(table, given, fit.columns, fit.classes)
    choice = {role: value for role, value in choice.items() if role not in ("label", "predicted")}
    data = _Parser(table, choice, fit=fit).predictions()
    return class_names.bound(data, fit.kind, fit.classes), table.row_numbers, table.notices


def _table(source: Path | bytes, options: RowOptions, choice: Choice) -> Table:
    return read_table(source, options, expected=columns.header_hints(choice), aside=["classes"])


def _upload(table: Table, options: UploadOptions) -> tuple[Predictions, Reading]:
    choice = columns.for_upload(table, columns.chosen(options))
    data = _Parser(table, choice, drop=options.missing == "drop").predictions()
    return data, Reading(
        kind=data.kind,
        format=table.format,
        rows=len(data),
        dropped=len(table) - len(data),
        classes=None if data.kind == "top_class" else data.classes,
        groups=data.group_names or None,
        columns=choice,
        notices=table.notices,
    )


class _Parser:
    def __init__(self, table: Table, choice: Choice, *, drop: bool = False, fit: FitState | None = None) -> None:
        self.table, self.choice, self.drop, self.fit = table, choice, drop, fit
        self.incomplete = np.zeros(len(table), bool)

    def predictions(self) -> Predictions:
        grouping = self._groups() if "group" in self.choice else {}
        data: Predictions
        if "confidence" in self.choice:
            data = self._top_class()
        elif self.choice.keys() & {"mean", "lower"}:
            data = self._regression()
        else:
            data = self._classification()
        if "positive" in self.choice and data.kind != "binary":
            raise Invalid("positive= goes with a single column of probabilities or logits. Leave it out.")
        data = replace(data, **grouping)
        if self.incomplete.all():
            raise Invalid("Every row has a blank or NaN in a column that is used, so none is left.")
        return data.take(np.flatnonzero(~self.incomplete)) if self.incomplete.any() else data

    def _column(self, role: str) -> Column:
        return self.table.column(self.choice[role])

    def _note_missing(self, missing: np.ndarray, column: Column) -> None:
        if not self.drop:
            advice = "Fill it in." if self.fit else "Fill it in, or skip such rows with missing=drop."
            self.table.refuse_rows(missing, lambda _: (column.name, "a value is missing or NaN"), advice)
        self.incomplete |= missing

    def _numbers(self, column: Column, percent: Percent) -> np.ndarray:
        values = self.table.matrix(column, percent) if column.holds_lists else self.table.numbers(column, percent)
        self._note_missing(_in_any_place(np.isnan(values)), column)
        too_large = _in_any_place(np.abs(values) > limits.MAGNITUDE)
        self.table.refuse(too_large, column, f"is beyond ±{limits.MAGNITUDE:g}")
        return values

    def _probabilities(self, column: Column) -> np.ndarray:
        values = self._numbers(column, "fraction")
        advice = "Write percentages with a % sign, and name logits with logits=."
        self.table.refuse(_in_any_place(values < -EXACT_SUM), column, "has a negative probability", advice)
        self.table.refuse(_in_any_place(values > 1 + EXACT_SUM), column, "has a probability above 1", advice)
        return np.clip(values, 0, 1)

    def _names(self, column: Column, legitimate: Collection[str] = ()) -> tuple[list[str], np.ndarray]:
        """The distinct names, commonest first, and each row's index. NA is missing unless it is `legitimate`."""
        names, codes = self.table.distinct(column)
        counts = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
        kept = [
            place
            for place in np.argsort(-counts, kind="stable").tolist()
            if counts[place] and (names[place].lower() not in MISSING_WORDS or names[place] in legitimate)
        ]
        renumbered = np.full(len(names) + 1, -1, np.int32)
        renumbered[kept] = np.arange(len(kept))
        codes = renumbered[codes]
        self._note_missing(codes < 0, column)
        if not kept:
            raise Invalid(f"Column {quoted(column.name)} has no values.")
        return [names[place] for place in kept], codes

    def _groups(self) -> dict[str, Any]:
        # Among groups, NA is more often North America than a gap.
        spellings, codes = self._names(self._column("group"), legitimate=["NA"])
        groups, notices = class_names.group_names(spellings)
        self.table.notices += notices
        class_names.check_names(names := sorted(set(groups)), "groups", limits.GROUPS)
        return {"group_names": names, "groups": class_names.match(groups, names)[codes]}

    def _regression(self) -> Regression:
        arrays: dict[str, Any] = {}
        for role in self.choice.keys() & {"label", "mean", "std", "lower", "upper"}:
            self.table.check_single(self._column(role))
            arrays["labels" if role == "label" else role] = self._numbers(self._column(role), "as_written")
        if "std" in arrays:
            self.table.refuse(arrays["std"] < 1 / limits.MAGNITUDE, self._column("std"), "is not above 0")
        data = Regression(**arrays)
        if data.crossed:
            self.table.notices.append(f"In {data.crossed:,} rows `lower` exceeds `upper`; they are used swapped.")
        return data

    def _top_class(self) -> Classification:
        self.table.check_single(self._column("confidence"))
        confidence, correct = self._probabilities(self._column("confidence")), None
        if "label" in self.choice:
            if "predicted" not in self.choice:
                raise Invalid("confidence= needs predicted= as well. For one class's probability use probabilities=.")
            both = [set(self.table.distinct(self._column(role))[0]) for role in ("label", "predicted")]
            labels, label_codes = self._names(self._column("label"), both[0] & both[1] & {"NA"})
            predicted, predicted_codes = self._names(self._column("predicted"), labels)
            label_keys, predicted_keys, notices = class_names.agreement(labels, predicted)
            correct = (label_keys[label_codes] == predicted_keys[predicted_codes]).astype(np.int32)
            self.table.notices += notices
            if len(np.union1d(label_keys, predicted_keys)) == 2 and (confidence < 0.5).any():
                self.table.notices.append(
                    "The top class of two has a confidence of at least 0.5, and some here are less. "
                    "If the column is about the positive class, name it with probabilities=."
                )
            if not np.intersect1d(label_keys, predicted_keys).size:
                self.table.notices.append(
                    f"No label, of {listed(labels, 3)}, is ever predicted: {listed(predicted, 3)}."
                )
        return Classification(
            values=two_columns(confidence), labels=correct, classes=["wrong", "right"], kind="top_class"
        )

    def _classification(self) -> Classification:
        role = "logits" if self.choice.keys() & {"logits", "logits_prefix"} else "probabilities"
        if role in self.choice:
            sources = {(column := self.table.column(name)).name: column for name in self.choice[role]}
        elif not (sources := columns.with_prefix(self.table, self.choice[f"{role}_prefix"], self.choice)):
            prefix = quoted(self.choice[f"{role}_prefix"])
            raise Invalid(f"No column starts with {prefix}. The file's columns are {listed(self.table.names)}.")
        first = next(iter(sources.values()))
        classes = list(map(plain_label, sources))
        class_names.check_names(classes, "classes", limits.CLASSES)
        values = self._matrix(list(sources.values()), role == "logits")
        if first.holds_lists and values.shape[1] > 1:
            classes = self._classes_of_lists(values.shape[1])

        labels, codes = self._names(self._column("label"), classes) if "label" in self.choice else ([], None)
        is_binary = values.shape[1] == 1
        if is_binary:
            classes = self._binary_classes(classes[0], labels)
            values = np.array([0 * values[:, 0], values[:, 0]]).T if role == "logits" else two_columns(values[:, 0])
        else:
            labels_seen = labels[: limits.CLASSES]
            classes = class_names.classes_of_columns(classes, (self.fit and self.fit.classes) or labels_seen)
            classes = class_names.as_labels_spell_them(classes, labels_seen)
        class_names.check_names(classes, "classes", limits.CLASSES)
        if codes is not None:
            known = class_names.match(labels, classes)[codes]
            unknown = (known < 0) & (codes >= 0)
            self.table.refuse(unknown, self._column("label"), "is not a class", f"The classes are {listed(classes)}.")
            codes = known
        if role == "probabilities" and not is_binary:
            self._renormalise(values, first)
        kind: Final = "binary" if is_binary else "multiclass"
        return Classification(values=values, labels=codes, classes=classes, are_logits=role == "logits", kind=kind)

    def _matrix(self, sources: list[Column], are_logits: bool) -> np.ndarray:
        def read(column: Column) -> np.ndarray:
            return self._numbers(column, "as_written") if are_logits else self._probabilities(column)

        if len(sources) == 1:
            return np.asfortranarray(read(sources[0]).reshape(len(self.table), -1))
        matrix = np.empty((len(self.table), len(sources)), order="F")
        for place, column in enumerate(sources):
            self.table.check_single(column)
            matrix[:, place] = read(column)
        return matrix

    def _classes_of_lists(self, width: int) -> list[str]:
        stated = self.table.aside.get("classes") or (self.fit and self.fit.classes)
        if stated and len(stated) != width:
            raise Invalid(f"Each row has {width:,} values, but there are {len(stated):,} classes: {listed(stated)}.")
        return list(map(plain_label, stated)) if stated else [str(place) for place in range(width)]

    def _binary_classes(self, column_class: str, labels: list[str]) -> list[str]:
        stated = self.table.aside.get("classes") or (self.fit and self.fit.classes)
        if stated and len(stated) != 2:
            raise Invalid(f"There is one value in each row, and {len(stated):,} classes. Send a list for each row.")
        positive = self.choice.get("positive")
        if positive is None and class_names.match([column_class], stated or labels)[0] >= 0:
            positive = column_class
        if positive is None and stated:
            if self.fit and self.fit.kind != "binary" and "classes" not in self.table.aside:
                raise Invalid(f"Send a list for each row, or say with positive= which of {listed(stated)} is meant.")
            positive = stated[1]
        classes = class_names.binary_classes(positive, stated or labels)
        if positive is None and fold(classes[0]) not in ("0", "-1", "false"):
            self.table.notices.append(f"The column was taken to be about class {classes[1]}; positive= changes that.")
        return classes

    def _renormalise(self, values: np.ndarray, first: Column) -> None:
        sums = values.sum(axis=1)
        errors = np.abs(sums - 1)
        allowed = min(_ROUNDING_PER_CLASS * values.shape[1], _ROUNDING_CAP) + EXACT_SUM
        self.table.refuse_rows(
            errors > allowed,
            lambda row: (first.name, f"the row's probabilities add up to {sums[row]:.6g}, not 1"),
            "Check that every class's column is named, and name logits with logits=.",
        )
        if (rounded := (errors > EXACT_SUM) & ~self.incomplete).any():
            values /= np.where(rounded, sums, 1)[:, None]
            self.table.notices.append(
                f"{rounded.sum():,} rows added up to within {errors[rounded].max():.2g} of 1 and were renormalised."
            )


def _in_any_place(flags: np.ndarray) -> np.ndarray:
    return flags if flags.ndim == 1 else np.asarray(flags.any(axis=1))
