"""The scores of any predictions, overall and by group."""

import numpy as np

from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.scores import ReportOptions, Scores
from nextpoint.uncertainty.classification import classification_scores
from nextpoint.uncertainty.regression import regression_scores
from nextpoint_client.offline.data import Classification, Predictions, two_columns


def overall_scores(data: Predictions, options: ReportOptions | None = None) -> Scores:
    options = options or ReportOptions()
    if isinstance(data, Classification) and data.kind == "multilabel":
        values, labels = two_columns(data.values.ravel()), data.truth.ravel().astype(np.int32)
        data = Classification(values, ["absent", "present"], kind="binary", labels=labels)
        limits.check_resampling(len(data), options.resamples)
        scores = classification_scores(data, options)
        counting = "Each class in each row is a yes or no, and counts as a row here."
        return scores.model_copy(update={"summary": f"{scores.summary} {counting}"})
    if isinstance(data, Classification):
        return classification_scores(data, options)
    return regression_scores(data, options)


def report(data: Predictions, options: ReportOptions | None = None) -> Scores:
    groups = {name: overall_scores(group, options) for name, group in data.by_group()}
    return overall_scores(data, options).model_copy(update={"groups": groups or None})


def calibration_error(scores: Scores) -> float:
    return (scores.calibration_error or 0.0) if scores.kind == "regression" else scores.ece


def change_in_words(before: Scores, after: Scores) -> str:
    name = "calibration error" if before.kind == "regression" else "ECE"
    return f"the {name} from {calibration_error(before):.3g} to {calibration_error(after):.3g}"
