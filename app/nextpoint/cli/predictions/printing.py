"""Replies about predictions, laid out for people. Each takes the reply's JSON."""

from collections.abc import Callable
from typing import Any

import typer

from nextpoint.cli.common import note, print_fields, print_json, print_rows, print_table, shown

Json = dict[str, Any]

_SCORES = (
    *("accuracy", "ece", "mce", "classwise_ece", "brier", "brier_sum", "log_loss"),
    *("rmse", "mae", "coverage", "mean_width", "interval_score", "sharpness", "log_score", "crps", "calibration_error"),
)
_BY_GROUP = ("accuracy", "ece", "brier", "log_loss", "rmse", "coverage", "mean_width", "calibration_error")
_CLASSES_SHOWN = 12


def output(reply: Json, as_json: bool, for_people: Callable[[Json], None]) -> None:
    if as_json:
        print_json(reply)
        return
    for_people(reply)
    print_notices(reply.get("notices", []))


def print_notices(notices: list[str]) -> None:
    for notice in notices:
        note(f"note: {notice}")


def print_reading(reading: Json) -> None:
    print_fields(
        {
            **_identity(reading),
            "rows": f"{reading['rows']:,}",
            "dropped": reading["dropped"] or None,
            "kind": reading["kind"],
            "classes": _shortened(reading["classes"]),
            "groups": _shortened(reading["groups"]),
            "columns": {role: _shortened(names) for role, names in reading["columns"].items()},
        }
    )


def print_scores(scores: Json) -> None:
    _print_summary(scores)
    intervals = scores["intervals"] or {}
    titles = {"ece": f"ece ({scores['kind'].replace('_', ' ')})"}
    print_table(
        ["score", "value", "95% interval" if intervals else ""],
        ([titles.get(name, name), _rounded(scores[name]), _span(intervals.get(name))] for name in _measured(scores)),
    )
    if scores["kind"] != "regression":
        is_binary = scores["kind"] == "positive_class"
        _print_section(
            [
                "bin",
                "rows",
                *(["probability", "positives"] if is_binary else ["confidence", "accuracy"]),
                "95% interval",
            ],
            [
                [
                    f"{b['low']:.3f} to {b['high']:.3f}",
                    b["count"],
                    *_rates(b["confidence"], b["accuracy"]),
                    _rate_span(b),
                ]
                for b in scores["bins"]
                if b["count"]
            ],
        )
    else:
        _print_section(
            ["nominal", "coverage", "95% interval", "mean_width"],
            [
                [*_rates(each["nominal"], each["coverage"]), _rate_span(each), _rounded(each["mean_width"])]
                for each in scores["levels"]
            ],
        )
    names = [name for name in _measured(scores) if name in _BY_GROUP]
    _print_section(
        ["group", "rows", *names],
        [
            [key, each["rows"], *(_rounded(each[name]) for name in names)]
            for key, each in (scores["groups"] or {}).items()
        ],
    )


def print_change(reply: Json, after: str = "after") -> None:
    _print_summary(reply)
    names = _measured(reply["after"])
    print_table(
        ["score", "before", after],
        ([name, *(_rounded(reply[at][name]) for at in ("before", "after"))] for name in names),
    )


def print_calibrator(calibrator: Json) -> None:
    scalars = {name: value for name, value in calibrator["parameters"].items() if not isinstance(value, list)}
    tried = calibrator["candidates"] if len(calibrator["candidates"]) > 1 else None
    print_fields({**_identity(calibrator), "method": calibrator["method"], **scalars, "log losses": tried})
    typer.echo()
    print_change(calibrator, "after, cross-validated")


def print_predictor(predictor: Json) -> None:
    _print_summary(predictor)
    print_fields(
        {
            **_identity(predictor),
            **{name: predictor[name] for name in ("score", "alpha", "rows", "rank", "threshold")},
            **{name: predictor.get(name) or None for name in ("adapt", "remember", "abstain", "weighted", "crossed")},
            "calibrator": predictor["calibrator"] and predictor["calibrator"]["method"],
            "assumes": predictor["guarantee"]["assumes"],
        }
    )
    unset = "no answers" if predictor.get("abstain") else "unbounded"
    _print_section(
        [predictor["conditional"], "rows", "rank", "threshold"],
        [
            [name, each["rows"], each["rank"], unset if each["threshold"] is None else each["threshold"]]
            for name, each in (predictor["thresholds"] or {}).items()
        ],
    )


def print_coverage(evaluation: Json) -> None:
    _print_summary(evaluation)
    parts = {"all": evaluation}
    for by in ("class", "group", "size"):
        parts |= {f"{by} {name}": part for name, part in (evaluation[f"by_{by}"] or {}).items()}
    print_table(
        ["", "rows", "coverage", "95% interval", "mean_size"],
        (
            [name, part["rows"], *_rates(part["coverage"]), _rate_span(part["interval"]), _rounded(part["mean_size"])]
            for name, part in parts.items()
        ),
    )


def print_observed(reply: Json) -> None:
    print_fields(
        {
            "observed": reply["observed"],
            **{name: reply[name] or None for name in ("repeated", "dropped")},
            "unknown ids": _shortened(reply["unknown"]) or None,
            "rows so far": reply["rows"],
            "coverage": _rates(reply["coverage"])[0],
            "drift alarm": "ON" if reply["alarm"] else "off",
        }
    )


def print_over_time(reply: Json) -> None:
    typer.echo(shown(reply["summary"]))
    parts = {"all": reply} if reply["rows"] else {}
    for by in ("class", "group"):
        parts |= {f"{by} {name}": part for name, part in (reply[f"by_{by}"] or {}).items()}
    _print_section(
        ["", "rows", "coverage", "95% interval", "recent", "mean_size", ""],
        [
            [
                *(name, part["rows"], *_rates(part["coverage"]), _rate_span(part["interval"])),
                *_rates(part["recent"] and part["recent"]["coverage"]),
                *(_rounded(part["mean_size"]), "alarm" if part["alarm"] else ""),
            ]
            for name, part in parts.items()
        ],
    )


def print_bootstrap(result: Json) -> None:
    estimates = result["parameters"] or {result["statistic"]: result}
    print_table(
        ["", "estimate", "bias", "standard_error", f"{100 * result['level']:g}% {result['interval']} interval"],
        (
            [name, each["estimate"], _rounded(each["bias"]), _rounded(each["standard_error"]), _span(each, ".6g")]
            for name, each in estimates.items()
        ),
    )
    if credible := result["credible"]:
        typer.echo(f"\nCredible interval: {_span(credible, '.6g')}, from {credible['posterior']}")
    edges, counts = result["histogram"]["edges"], result["histogram"]["counts"]
    typer.echo(f"\nThe {next(iter(estimates))} over {sum(counts):,} resamples")
    print_rows([edge, "#" * -(-50 * count // max(counts))] for edge, count in zip(edges, counts, strict=False))


def _print_summary(reply: Json) -> None:
    typer.echo(shown(reply["summary"]) + "\n")


def _print_section(header: list[str], rows: list[list[Any]]) -> None:
    if rows:
        typer.echo()
        print_table(header, rows)


def _identity(reply: Json) -> Json:
    return {"name": reply.get("name"), "version": reply.get("version")}


def _measured(scores: Json) -> list[str]:
    return [name for name in _SCORES if scores.get(name) is not None]


def _shortened(names: str | list[str] | None) -> str | list[str] | None:
    if isinstance(names, list) and len(names) > _CLASSES_SHOWN:
        return [*names[:_CLASSES_SHOWN], f"and {len(names) - _CLASSES_SHOWN:,} more"]
    return names


def _rounded(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _rates(*values: float | None) -> list[str]:
    return ["" if value is None else f"{value:.3f}" for value in values]


def _rate_span(interval: Json) -> str:
    return _span(interval, ".3f")


def _span(interval: Json | None, digits: str = ".4g") -> str:
    return f"{interval['lower']:{digits}} to {interval['upper']:{digits}}" if interval else ""
