"""From a table's chosen columns to checked arrays."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Final

import numpy as np
import pyarrow as pa

from nextpoint.errors import Invalid
from nextpoint.service.predictions import classes as class_names
from nextpoint.service.predictions import columns, multilabel
from nextpoint.service.predictions.columns import Choice
from nextpoint.service.predictions.states import Layout
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.uploads import RowId
from nextpoint.tables import Column, Table, fold, plain_label
from nextpoint.tables.cells import MISSING_WORDS, Percent, is_text, matches
from nextpoint.tables.names import listed, quoted
from nextpoint_client.offline.data import Classification, Predictions, Regression, sigmoid, two_columns
from nextpoint_client.offline.rows import EXACT_SUM, NewRows, allowed_error, crossing_notices, renormalise


class Parser:
    def __init__(self, table: Table, choice: Choice, *, drop: bool = False, fit: Layout | None = None) -> None:
        self.table, self.choice, self.drop, self.fit = table, choice, drop, fit
        self.incomplete = np.zeros(len(table), bool)

    def rows(self) -> tuple[NewRows, np.ndarray]:
        """The complete rows, with their classes in the order of any fit; and their numbers in the file."""
        extras = self._groups() if "group" in self.choice else {}
        if "weight" in self.choice:
            extras["weights"] = self._weights()
        data = replace(self._predictions(), **extras)
        if "positive" in self.choice and data.kind != "binary":
            raise Invalid("positive= goes with a single column of probabilities or logits. Leave it out.")
        ids, numbers = self._ids() if "id" in self.choice else None, self.table.row_numbers
        if self.incomplete.all():
            raise Invalid("Every row has a blank or NaN in a column that is used, so none is left.")
        if self.incomplete.any():
            kept = np.flatnonzero(~self.incomplete)
            data, numbers, ids = data.take(kept), numbers[kept], ids and [ids[row] for row in kept.tolist()]
        if self.fit:
            data = class_names.bound(data, self.fit.kind, self.fit.classes)
        return NewRows(data, ids, self.table.notices), numbers

    def _predictions(self) -> Predictions:
        if not columns.has_outputs(self.choice):
            return self._labels_alone()
        has_classes = not self.choice.keys() & {"confidence", "mean", "lower"}
        if "multilabel" in self.choice and not has_classes:
            raise Invalid("Several labels in a row go with a probability or a logit for each class.")
        if has_classes:
            return self._classification()
        return self._top_class() if "confidence" in self.choice else self._regression()

    def _labels_alone(self) -> Predictions:
        """In the fit's classes, with no outputs."""
        assert self.fit
        kind, classes, column = self.fit.kind, self.fit.classes, self._column("label")
        if kind == "regression" or not classes:
            return self._regression()
        if kind == "multilabel":
            labels = multilabel.read(self.table, column, classes)
        else:
            labels = self._among(classes, *self._names(column, classes))
        return Classification(np.empty((len(self.table), 0)), classes, kind=kind, labels=labels)

    def _ids(self) -> list[RowId]:
        column = self._column("id")
        # Ids seldom repeat, so the table's way by distinct texts is slow. It is needed only to tidy them.
        is_tidy = is_text(column.values.type) and matches(column.values, r"^[\w.:/-]+$").all()
        if is_tidy or pa.types.is_integer(column.values.type):
            return column.values.to_pylist()
        return list(self.table.texts(column))

    def _weights(self) -> np.ndarray:
        self.table.check_single(column := self._column("weight"))
        weights = self._numbers(column, "as_written")
        self.table.refuse(weights < 0, column, "is a negative weight")
        if not self.fit and not (weights > 0).any():
            raise Invalid(f"No weight in the column {quoted(column.name)} is above 0.")
        return weights

    def _among(self, classes: list[str], labels: list[str], codes: np.ndarray) -> np.ndarray:
        known = class_names.match(labels, classes)[codes]
        unknown = (known < 0) & (codes >= 0)
        advice = f"The classes are {listed(classes)}."
        if not self.fit and any("|" in label for label in labels):
            advice += " If a row may have several classes, say multilabel=true."
        self.table.refuse(unknown, self._column("label"), "is not a class", advice)
        return known

    def _column(self, role: str) -> Column:
        return self.table.column(self.choice[role])

    def _note_missing(self, missing: np.ndarray, column: Column) -> None:
        if not self.drop:
            advice = "Fill it in, or skip such rows with missing=drop." if "label" in self.choice else "Fill it in."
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
        self.table.notices += crossing_notices(data)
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
        if "multilabel" in self.choice or (self.fit and self.fit.kind == "multilabel"):
            return self._multilabel(sigmoid(values) if role == "logits" else values, classes)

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
            codes = self._among(classes, labels, codes)
        if role == "probabilities" and not is_binary:
            self._renormalise(values, first)
        kind: Final = "binary" if is_binary else "multiclass"
        return Classification(values=values, labels=codes, classes=classes, are_logits=role == "logits", kind=kind)

    def _multilabel(self, values: np.ndarray, classes: list[str]) -> Classification:
        if len(classes) < 2:
            raise Invalid("Multilabel rows need a probability or a logit for each of at least two classes.")
        column = self._column("label") if "label" in self.choice else None
        seen = multilabel.names_in(self.table, column)[: limits.CLASSES] if column else []
        classes = class_names.classes_of_columns(classes, (self.fit and self.fit.classes) or seen)
        class_names.check_names(classes, "classes", limits.CLASSES)
        labels = multilabel.read(self.table, column, classes) if column else None
        return Classification(values, classes, kind="multilabel", labels=labels)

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
        self.table.refuse_rows(
            np.abs(sums - 1) > allowed_error(values.shape[1]),
            lambda row: (first.name, f"the row's probabilities add up to {sums[row]:.6g}, not 1"),
            "Check that every class's column is named, and name logits with logits=. "
            "If a row may have several classes, say multilabel=true.",
        )
        self.table.notices += renormalise(values, np.where(self.incomplete, 1, sums))


def _in_any_place(flags: np.ndarray) -> np.ndarray:
    return flags if flags.ndim == 1 else np.asarray(flags.any(axis=1))
