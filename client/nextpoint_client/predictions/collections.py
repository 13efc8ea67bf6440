"""`client.predictions`, `client.calibrators` and `client.conformal`. Keyword arguments are those of the routes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from nextpoint_client.predictions import replies
from nextpoint_client.predictions.rows import Rows, request_body
from nextpoint_client.transport import Transport, given, route

if TYPE_CHECKING:
    from nextpoint_client.offline.fit import Fit

# As long as the server lets one job run.
JOB_SECONDS = 900.0

Image = Literal["png", "svg"]
Full = TypeVar("Full", bound=replies.Stored)
Listed = TypeVar("Listed", bound=replies.Stored)


class _Collection(Generic[Full, Listed]):
    _key: ClassVar[str]
    _full: type[Full]
    _listed: type[Listed]

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def get(self, name: str) -> Full:
        return self._full.parse(self._call("GET", name))

    def list(self) -> list[Listed]:
        return [self._listed.parse(reply) for reply in self._transport.pages(route(self._key), self._key)]

    def delete(self, name: str) -> None:
        self._transport.request("DELETE", route(self._key, name))

    def _call(self, method: str, *segments: str, keyed: bool = False, **request: Any) -> Any:
        return self._transport.json(method, route(self._key, *segments), wait=JOB_SECONDS, keyed=keyed, **request)

    def _file(self, method: str, *segments: str, **request: Any) -> bytes:
        path = route(self._key, *segments)
        return self._transport.request(method, path, wait=JOB_SECONDS, keyed=False, **request).content


class _Fits(_Collection[Full, replies.FitSummary]):
    _listed = replies.FitSummary

    def get(self, name: str, version: int | None = None) -> Full:
        return self._full.parse(self._call("GET", name, query={"version": version}))

    def versions(self, name: str) -> replies.Versions:
        return replies.Versions.parse(self._call("GET", name, "versions"))

    def rollback(self, name: str, version: int) -> Full:
        """Puts that version in use. No other is lost."""
        return self._full.parse(self._call("POST", name, "rollback", body={"version": version}, keyed=True))

    def export(self, name: str, version: int | None = None, *, scores: bool = True) -> dict[str, Any]:
        """The fit as JSON, for `load_fit`. Without `scores` it is small, and answers at its own `alpha` only."""
        return self._call("GET", name, "export", query={"version": version, "scores": scores})

    def load(self, name: str, version: int | None = None) -> Fit:
        """A copy that answers in this process, as the server does now. It needs NumPy."""
        from nextpoint_client.offline.fit import load_fit

        return load_fit(self.export(name, version))


class Uploads(_Collection[replies.Upload, replies.Upload]):
    _key, _full, _listed = "predictions", replies.Upload, replies.Upload

    def upload(self, name: str, rows: Rows, **columns: Any) -> replies.Upload:
        """Stores a file, a data frame, or arrays such as `{"labels": y, "probabilities": p, "classes": names}`.

        `columns` say what holds what, where that is not plain: `label="y", probabilities=["cat", "dog"]`.
        """
        is_weighted = isinstance(rows, Mapping) and all(rows.get(key) is not None for key in ("labels", "weights"))
        if is_weighted and "weights" not in columns.get("ignore", ()):
            columns.setdefault("weight", "weights")  # Large arrays go as a file, where it is not presumed.
        return replies.Upload.parse(self._call("PUT", name, query=columns, **request_body(rows)))

    def append(self, name: str, rows: Rows, **columns: Any) -> replies.Upload:
        """Adds rows like the upload's. One whose id it already has is left out."""
        return replies.Upload.parse(self._call("POST", name, "rows", query=columns, keyed=True, **request_body(rows)))

    def calibration(self, name: str, **options: Any) -> replies.Scores:
        """The scores. `options` are `bins`, `binning`, `level`, `resamples` and `seed`."""
        return replies.Scores.parse(self._call("GET", name, "calibration", query=options))

    def diagram(self, name: str, format: Image = "png", *, calibrator: str | None = None, **options: Any) -> bytes:
        """The reliability diagram; with a `calibrator`, before and after it."""
        return self._file("GET", name, f"reliability.{format}", query={"calibrator": calibrator, **options})


class Calibrators(_Fits[replies.Calibrator]):
    _key, _full = "calibrators", replies.Calibrator

    def fit(
        self, name: str, predictions: str, *, method: str = "auto", replace: bool = True, **settings: Any
    ) -> replies.Calibrator:
        """Fits one on the upload `predictions`, as a new version unless `replace` is false."""
        body = given(predictions=predictions, method=method, **settings)
        return replies.Calibrator.parse(self._call("PUT", name, body=body, query=_unless(replace)))

    def apply(self, name: str, rows: Rows | None = None, **options: Any) -> replies.Calibrated:
        """Calibrates `rows`, or those of the upload that `predictions=` names."""
        return replies.Calibrated.parse(self._call("POST", name, "apply", query=options, **request_body(rows)))

    def apply_csv(self, name: str, rows: Rows | None = None, **options: Any) -> bytes:
        return self._file("POST", name, "apply", query={**options, "format": "csv"}, **request_body(rows))

    def evaluate(self, name: str, predictions: str, version: int | None = None) -> replies.CalibratorEvaluation:
        """Whether it still holds on another upload."""
        reply = self._call("POST", name, "evaluate", body={"predictions": predictions}, query={"version": version})
        return replies.CalibratorEvaluation.parse(reply)

    def diagram(self, name: str, format: Image = "png") -> bytes:
        """The reliability diagram of its own rows: before, and cross-validated after."""
        return self._file("GET", name, f"reliability.{format}")


class ConformalPredictors(_Fits[replies.ConformalPredictor]):
    _key, _full = "conformal", replies.ConformalPredictor

    def fit(
        self,
        name: str,
        predictions: str,
        *,
        alpha: float = 0.1,
        score: str | None = None,
        calibrator: str | Mapping[str, Any] | None = None,
        replace: bool = True,
        **settings: Any,
    ) -> replies.ConformalPredictor:
        """Fits one on the upload `predictions`, as a new version unless `replace` is false.

        `calibrator` names one that was fitted on other rows; `{"method": ...}` fits one on a split of these.
        `settings` are the request's other fields: `adapt`, `remember`, `conditional`, `abstain` and so on.
        """
        body = given(predictions=predictions, alpha=alpha, score=score, calibrator=calibrator, **settings)
        return replies.ConformalPredictor.parse(self._call("PUT", name, body=body, query=_unless(replace)))

    def predict(self, name: str, rows: Rows | None = None, **options: Any) -> replies.ConformalPredictions:
        """Sets or intervals for the model's raw outputs. `options` include `alpha`, `version` and `p_values`."""
        reply = self._call("POST", name, "predict", query=options, **request_body(rows))
        return replies.ConformalPredictions.parse(reply)

    def predict_csv(self, name: str, rows: Rows | None = None, **options: Any) -> bytes:
        return self._file("POST", name, "predict", query={**options, "format": "csv"}, **request_body(rows))

    def evaluate(self, name: str, predictions: str, version: int | None = None) -> replies.ConformalEvaluation:
        """Its coverage of another upload."""
        reply = self._call("POST", name, "evaluate", body={"predictions": predictions}, query={"version": version})
        return replies.ConformalEvaluation.parse(reply)

    def observe(self, name: str, rows: Rows, **columns: Any) -> replies.Observed:
        """Sends labelled rows; or, if it was fitted with `remember`, `{"ids": ..., "labels": ...}` alone.

        Whole rows that a pinned version answered need its `version=`.
        """
        reply = self._call("POST", name, "observe", query=columns, keyed=True, **request_body(rows))
        return replies.Observed.parse(reply)

    def coverage(self, name: str, version: int | None = None) -> replies.CoverageOverTime:
        """Of the observed rows, with the drift alarm."""
        return replies.CoverageOverTime.parse(self._call("GET", name, "coverage", query={"version": version}))

    def chart(self, name: str, format: Image = "png", **options: Any) -> bytes:
        """Coverage over time; with `predictions=`, the coverage of that upload."""
        return self._file("GET", name, f"coverage.{format}", query=options)


def _unless(replace: bool) -> dict[str, bool]:
    """Sends nothing by default, since the first release's server does not know the option."""
    return {} if replace else {"replace": False}


def bootstrap(transport: Transport, **fields: Any) -> replies.Bootstrap:
    reply = transport.json("POST", route("bootstrap"), given(**fields), wait=JOB_SECONDS, keyed=False)
    return replies.Bootstrap.parse(reply)
