"""Fitting a conformal predictor."""

import math
from dataclasses import replace

import numpy as np

from nextpoint.errors import Invalid
from nextpoint.spec.predictions.conformal import ConformalSettings, Score
from nextpoint_client.offline.data import Classification, Predictions, Regression, rows_by_name
from nextpoint_client.offline.predictor import EVERY_ROW, Predictor, Stratum, groups_of
from nextpoint_client.offline.scores import BANDS, SET_SCORES, Settings, band, class_scores


def fit(data: Predictions, asked: ConformalSettings) -> Predictor:
    asked = asked.model_copy(update={"score": suitable_score(data, asked.score)})
    _check_combination(data, asked)
    settings = Settings(**asked.for_answers(), weighted=data.weights is not None)
    scores, amounts, owners = _scored(data, settings)
    names = {"class": data.classes or [], "group": data.group_names}.get(str(settings.conditional), [EVERY_ROW])
    by_name = rows_by_stratum(data if owners is None else data.take(owners), settings.conditional)
    strata = {}
    for name in names:
        own = by_name.get(name, np.empty(0, int)) if settings.conditional else slice(None)
        rows = len(scores[own] if owners is None else np.unique(owners[own]))
        if amounts is None:
            stratum = Stratum(rows, None, np.sort(scores[own]))
        else:
            order = scores[own].argsort()
            stratum = Stratum(rows, None, scores[own][order], amounts[own][order].cumsum())
        threshold = stratum.threshold_at(settings.alpha, settings)
        strata[name] = replace(stratum, threshold=threshold if math.isfinite(threshold) else None)
    return Predictor(settings, strata)


def suitable_score(data: Predictions, asked: Score | None) -> Score:
    if data.kind == "top_class":
        raise Invalid("Conformal sets need every class's probability, and this upload has only the top class's.")
    if asked is None:
        return "lac" if isinstance(data, Classification) else "cqr" if data.mean is None else "absolute"
    suitable = ["lac"] if data.kind == "multilabel" else SET_SCORES if isinstance(data, Classification) else BANDS
    if asked not in suitable:
        raise Invalid.at("score", detail=f"{asked} does not suit {data.kind} predictions; use {', '.join(suitable)}")
    return asked


def effective_rows(predictor: Predictor) -> dict[str, int]:
    """For each stratum of a weighted fit, how many equal rows would make its threshold as steady (Kish 1965)."""
    found = {}
    for name, stratum in predictor.strata.items():
        if predictor.settings.weighted and stratum.totals is not None and stratum.rows and stratum.totals[-1]:
            found[name] = int(1 / np.square(np.diff(stratum.totals, prepend=0) / stratum.totals[-1]).sum() + 1e-6)
    return found


def rows_by_stratum(data: Predictions, conditional: str | None) -> dict[str, np.ndarray]:
    """Labelled rows, by the threshold that decides whether their truth is covered."""
    if conditional == "class":
        return rows_by_name(data.truth, data.classes or [])
    return rows_by_name(groups_of(data), data.group_names) if conditional else {EVERY_ROW: np.arange(len(data))}


def _scored(data: Predictions, settings: Settings) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The scores; what each adds to a stratum's `totals`; and its row, where a row may have several."""
    if isinstance(data, Regression):
        return band(data, settings.score).scores(data.truth), data.weights, None
    if data.kind == "multilabel":
        owners = data.truth.nonzero()[0]
        if not len(owners):
            raise Invalid("No row has a label, so there is nothing for a set to miss.")
        return 1 - data.probabilities[data.truth], 1 / data.truth.sum(axis=1)[owners], owners
    if settings.abstain:
        scores = 1 - data.probabilities
        return scores.min(axis=1), (scores.argmin(axis=1) != data.truth).astype(float), None
    if settings.score == "lac" and not data.are_logits:  # The other classes' scores are not needed.
        return 1 - data.at_truth(data.values), data.weights, None
    parts = [block.at_truth(scores) for _, block, scores in class_scores(data, settings)]
    return np.concatenate(parts), data.weights, None


def _check_combination(data: Predictions, settings: ConformalSettings) -> None:
    by_class = settings.conditional == "class"
    if isinstance(data, Regression) and (by_class or settings.keep_top_class):
        raise Invalid("A regression has no classes. Leave out `keep_top_class`, and condition on `group` or nothing.")
    if settings.abstain and data.kind in ("regression", "multilabel"):
        raise Invalid.at("abstain", detail=f"needs one true class in each row, and these are {data.kind} predictions")
    if settings.abstain or data.kind == "multilabel":
        mode = "abstaining" if settings.abstain else "multilabel sets"
        if settings.adapt:
            raise Invalid.at("adapt", detail=f"does not go with {mode}; fit again on recent rows instead")
        if by_class:
            raise Invalid.at("conditional", detail=f"with {mode}, condition on `group` or nothing")
        if data.weights is not None:
            raise Invalid(f"Row weights do not go with {mode}. Upload the rows without them.")
    if settings.abstain and settings.keep_top_class:
        raise Invalid.at("keep_top_class", detail="would answer every row, which `abstain` is there to prevent")
    if settings.abstain and settings.score != "lac":
        raise Invalid.at("score", detail="abstaining goes by the top class's probability, which is `lac`")
    if settings.adapt and data.weights is not None:
        raise Invalid.at("adapt", detail="weights are for a known shift, and this for an unknown one; use one of them")
