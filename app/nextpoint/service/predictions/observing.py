"""Taking labels: each is matched with the answer that its row got, or would get, and counted once."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.service.predictions import fits, memory, parsing, parts
from nextpoint.service.predictions.catalogue import CONFORMAL
from nextpoint.service.predictions.fits import DOUBLES, StoredFit
from nextpoint.service.predictions.memory import Kept
from nextpoint.spec.predictions.monitoring import Observed
from nextpoint.spec.predictions.uploads import LabelledOptions, RowId
from nextpoint.store import monitoring
from nextpoint.store.database import Transaction
from nextpoint.uncertainty.conformal import history
from nextpoint.uncertainty.conformal.answered import Answered, record
from nextpoint.uncertainty.conformal.monitor import ALL, Monitor, Part, parts_of, turns
from nextpoint.uncertainty.conformal.progress import rates
from nextpoint_client.offline.data import Classification, Predictions


class Labels(NamedTuple):
    truth: Predictions
    """Only its labels and groups count."""
    ids: list[RowId]
    keys: list[str | None]
    answers: np.ndarray | None
    """Packed: how the fit would answer each row. None where the labels came alone."""
    dropped: int
    notices: list[str]


def read(source: Path | bytes, options: LabelledOptions, fit: StoredFit) -> Labels:
    (data, ids, notices), has_outputs, dropped = parsing.read_labels(source, options, fit.state)
    memory.check_size(data, "observed")
    answers = None
    if has_outputs:
        assert fit.fitted.predictor and fit.current.predictor
        calibrated = fit.current.calibrated(data)
        answers = record(fit.fitted.predictor, fit.current.predictor, calibrated, None, math.nan).packed()
    if isinstance(data, Classification):
        data = replace(data, values=data.values[:, :0])
    ids = ids or [None] * len(data)
    return Labels(data, ids, [memory.key_of(each) for each in ids], answers, dropped, notices)


def observe(tx: Transaction, name: str, fit: StoredFit, labels: Labels) -> Observed:
    """The labels were read for `fit`. Each counts for every version whose answer to its id is remembered."""
    CONFORMAL.lock(tx, name)
    remembered = monitoring.find_answers(tx, fit.artifact_id, set(labels.keys) - {None})  # type: ignore[arg-type]
    if labels.answers is None and not remembered and not fit.state.settings.remember:
        raise Invalid(
            "None of the columns was taken for the model's outputs. "
            "Send or name them; or fit with `remember`, so that ids and labels are enough."
        )
    answering = _answering(tx, name, fit, {each.version for each in remembered if each.answer})
    waiting, counted = defaultdict(list), set()
    for each in remembered:
        if each.answer is None:
            counted.add(each.row_id)
        elif each.version in answering:
            waiting[each.row_id].append(each)
    groups = memory.group_names(labels.truth)
    by_version: dict[int, list[tuple[int, bytes, str | None]]] = defaultdict(list)
    settled, new_ids, unknown, repeated = defaultdict(list), [], [], 0
    for place, key in enumerate(labels.keys):
        if key in waiting:
            for earlier in waiting.pop(key):
                by_version[earlier.version].append((place, earlier.answer, earlier.group_name or groups[place]))
                settled[earlier.version].append(earlier.row_id)
        elif key is not None and key in counted:
            repeated += 1
        elif labels.answers is not None:
            by_version[fit.version].append((place, labels.answers[place].tobytes(), groups[place]))
            new_ids += [Kept(key, None, None)] if key is not None else []
        else:
            unknown.append(labels.ids[place])
            continue
        counted.add(key)
    for number, keys in settled.items():
        monitoring.settle_answers(tx, fit.artifact_id, number, keys)
    if new_ids:
        memory.keep(tx, name, fit, new_ids)

    overall = {number: _learn(tx, answering[number], labels.truth, rows) for number, rows in by_version.items()}
    now = overall.get(fit.version) or parts.load(tx, fit, [ALL])[ALL]
    notices = labels.notices + [
        f"{len(rows):,} of these labels went towards the coverage of version {number}, which had answered their ids."
        for number, rows in by_version.items()
        if number != fit.version
    ]
    if unknown:
        notices.append(f"No answer is remembered for {len(unknown):,} of these ids. Send their whole rows instead.")
    return Observed(
        version=fit.version,
        observed=len(labels.keys) - repeated - len(unknown),
        repeated=repeated,
        dropped=labels.dropped,
        unknown=unknown,
        rows=now.rows,
        coverage=rates(history.total(now.history))["coverage"],
        alarm=now.alarm_at is not None,
        notices=notices,
    )


def _answering(tx: Transaction, name: str, fit: StoredFit, numbers: set[int]) -> dict[int, StoredFit]:
    """The versions that are still kept, and that can take labels which were read for `fit`."""
    found = {fit.version: fit}
    for number in CONFORMAL.kept_numbers(tx, name, fit.version_id) & numbers - {fit.version}:
        other = fits.load(tx, CONFORMAL, name, number)
        is_multilabel = {each.state.kind == "multilabel" for each in (fit, other)}
        if len(is_multilabel) == 1 and set(other.state.classes or ()) == set(fit.state.classes or ()):
            found[number] = other
    return found


def _learn(tx: Transaction, fit: StoredFit, truth: Any, rows: list[tuple[int, bytes, str | None]]) -> Part:
    """Gives the part of all rows."""
    if fit.state.classes and truth.truth.ndim == 1:
        rows = [rows[each] for each in turns(truth.truth[[place for place, *_ in rows]]).tolist()]
    places, answers, groups = zip(*rows, strict=True)
    state, predictor = fit.state, fit.fitted.predictor
    assert predictor
    codes = {name: code for code, name in enumerate(sorted(set(groups) - {None}))}
    truth = replace(
        truth.take(np.array(places)), group_names=list(codes), groups=np.array([codes.get(x, -1) for x in groups])
    )
    if state.classes and truth.classes != state.classes:
        order = {name: place for place, name in enumerate(state.classes)}
        blank = replace(truth, values=np.empty((len(truth), len(order))))
        truth = blank.in_order(np.array([order[name] for name in truth.classes]), state.classes)

    @cache
    def with_scores() -> Any:
        return fits.load(tx, CONFORMAL, fit.fitted.name, fit.version, True, fit).fitted.predictor.strata  # type: ignore[union-attr]

    def fitted_scores(stratum: str) -> np.ndarray:
        return with_scores()[stratum].ordered() if stratum in state.strata else np.empty(0)

    touched = parts.load(tx, fit, parts_of(truth).keys())
    packed = np.frombuffer(b"".join(answers), DOUBLES).reshape(len(rows), -1)
    monitor = Monitor(predictor, state.settings.adapt, state.effective_rows, fitted_scores, touched)
    monitor.learn(Answered.unpacked(packed, state.classes, predictor.settings), truth, tx.now)
    parts.save(tx, fit, touched)
    if state.settings.adapt:
        monitoring.note_observed(tx, fit.version_id, touched[ALL].rows)
    return touched[ALL]
