"""A fit that needs no server."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nextpoint_client.errors import Invalid
from nextpoint_client.offline import answers
from nextpoint_client.offline.calibration import MAPS, calibrated
from nextpoint_client.offline.data import Predictions
from nextpoint_client.offline.predictor import Predictor, Stratum
from nextpoint_client.offline.rows import NewRows, read_arrays
from nextpoint_client.offline.scores import Settings

if TYPE_CHECKING:
    from nextpoint_client.predictions.replies import Calibrated, ConformalPredictions

FORMAT, FORMAT_VERSION = "nextpoint-fit", 1


@dataclass(frozen=True, repr=False)
class Fit:
    """A calibrator or a conformal predictor. `load_fit` makes one from an export.

    `rows` are arrays by name, as in a request: `probabilities`, `logits` or `confidence`; or `mean`, `std`, `lower`
    and `upper`; with `classes`, `groups`, `weights` and `ids` where they apply.
    """

    name: str
    version: int
    kind: str
    classes: list[str] | None
    calibration: dict[str, Any] | None
    """A `method` and its `parameters`."""
    predictor: Predictor | None

    def __repr__(self) -> str:
        return f"Fit({self.name!r}, version={self.version})"

    def apply(self, rows: Mapping[str, Any]) -> Calibrated:
        """What the server's `apply` answers."""
        from nextpoint_client.predictions.replies import Calibrated  # It brings httpx, which the server does without.

        if self.predictor:
            raise Invalid(f"{self.name} is a conformal predictor. Call `predict`.")
        return Calibrated.parse(_whole(self.answer(self._read(rows))))

    def predict(
        self, rows: Mapping[str, Any], *, alpha: float | None = None, p_values: bool = False, seed: int | None = None
    ) -> ConformalPredictions:
        """What the server's `predict` answers."""
        from nextpoint_client.predictions.replies import ConformalPredictions

        if not self.predictor:
            raise Invalid(f"{self.name} is a calibrator. Call `apply`.")
        if alpha is not None and not 1e-9 <= alpha < 1:
            raise Invalid.at("alpha", detail="must be at least 1e-9, and less than 1")
        if seed is not None and seed < 0:
            raise Invalid.at("seed", detail="may not be negative")
        return ConformalPredictions.parse(_whole(self.answer(self._read(rows), alpha, p_values, seed)))

    def answer(
        self, rows: NewRows, alpha: float | None = None, p_values: bool = False, seed: int | None = None
    ) -> answers.Answer:
        data = self.calibrated(rows.data)
        if self.predictor:
            answer = answers.of_predictor(self.seeded(seed), data, rows.notices, alpha, p_values)
        else:
            answer = answers.of_calibrator(data, rows.notices)
        answer.overall.update(version=self.version, ids=None)
        if rows.ids is None:
            return answer
        ids = rows.ids.__getitem__
        # Last, so that the other columns of a table stand where they do without it.
        return answers.Answer(answer.overall, answer.fields | {"ids": ids}, answer.columns | {"id": ids})

    def calibrated(self, data: Predictions) -> Predictions:
        if not self.calibration:
            return data
        return calibrated(self.calibration["method"], self.calibration["parameters"], data)

    def seeded(self, seed: int | None) -> Predictor:
        assert self.predictor
        if seed is None:
            return self.predictor
        return replace(self.predictor, settings=self.predictor.settings._replace(seed=seed))

    def export(self, *, with_scores: bool = True) -> dict[str, Any]:
        """What `load_fit` reads, ready for JSON."""
        strata = None
        if self.predictor:
            with_scores = with_scores or self.predictor.settings.weighted
            strata = {name: _exported(each, with_scores) for name, each in self.predictor.strata.items()}
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in ("name", "version", "kind", "classes", "calibration")},
            "settings": self.predictor and self.predictor.settings._asdict(),
            "strata": strata,
        }

    def _read(self, rows: Mapping[str, Any]) -> NewRows:
        if not hasattr(rows, "items"):
            raise Invalid('Give the rows as arrays by name, such as {"probabilities": model.predict_proba(x)}.')
        return read_arrays(rows, self.kind, self.classes)


def load_fit(export: Mapping[str, Any] | bytes | str | os.PathLike[str]) -> Fit:
    """From what `calibrators.export` or `conformal.export` gave, or from a file of it."""
    try:
        if not isinstance(export, Mapping):
            export = dict(json.loads(export if isinstance(export, bytes) else Path(export).read_bytes()))
        if export.get("format") != FORMAT:
            raise ValueError(f"its `format` is not {FORMAT}")
        calibration, predictor = export["calibration"], None
        if export["format_version"] > FORMAT_VERSION or (calibration and calibration["method"] not in MAPS):
            raise Invalid("A later release exported this fit. Upgrade nextpoint-client.")
        if export["settings"]:
            settings = Settings(*(export["settings"][name] for name in Settings._fields))
            predictor = Predictor(settings, {name: _stratum(each) for name, each in export["strata"].items()})
        return Fit(export["name"], export["version"], export["kind"], export["classes"], calibration, predictor)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise Invalid(f"This is not the export of a calibrator or a conformal predictor: {cause}.") from None


def _exported(stratum: Stratum, with_scores: bool) -> dict[str, Any]:
    arrays = {"scores": stratum.scores, "totals": stratum.totals}
    lists = {name: array.tolist() if with_scores and array is not None else None for name, array in arrays.items()}
    return {"rows": stratum.rows, "threshold": stratum.threshold, "pressure": stratum.pressure, **lists}


def _stratum(fields: Mapping[str, Any]) -> Stratum:
    scores, totals = (None if fields[name] is None else np.array(fields[name], float) for name in ("scores", "totals"))
    return Stratum(fields["rows"], fields["threshold"], scores, totals, fields["pressure"])


def _whole(answer: answers.Answer) -> dict[str, Any]:
    return answer.overall | {name: answers.entries(block, slice(None)) for name, block in answer.fields.items()}
