"""An exported fit answers exactly as the server does."""

import json
import subprocess
import sys

import numpy as np
import pytest

from nextpoint_client import load_fit
from nextpoint_client.errors import Invalid
from tests.predictions.routes import arrays
from tests.uncertainty.samples import classifier, regressor, tagger

ROWS = 240
EXTRAS = {"groups": ["a", "b", "b"] * (ROWS // 3), "ids": list(range(ROWS))}
WEIGHTS = {"weights": np.random.default_rng(0).exponential(size=ROWS).tolist()}
CLASSES = arrays(classifier(ROWS, temperature=2)) | EXTRAS
TWO = classifier(ROWS, classes=2, temperature=2)
BINARY = {"labels": TWO.labels.tolist(), "probabilities": TWO.values[:, 1].tolist()}
LOGITS = {"labels": TWO.labels.tolist(), "logits": np.log(TWO.values).tolist()}
TOP = {"labels": TWO.labels.tolist(), "predicted": TWO.values.argmax(axis=1).tolist()}
TOP |= {"confidence": TWO.values.max(axis=1).tolist()}
NUMBERS = arrays(regressor(ROWS)) | EXTRAS
# In another order, and rounded so that rows must be renormalised.
SHUFFLED = {"classes": [3, 2, 1, 0], "probabilities": np.round(CLASSES["probabilities"], 2)[:, ::-1].tolist()}


def unlabelled(rows):
    return {name: values for name, values in rows.items() if name not in ("labels", "predicted")}


@pytest.mark.parametrize(
    ("rows", "method"),
    [
        *((CLASSES, method) for method in ("temperature", "platt", "isotonic", "histogram", "label_smoothing")),
        *((rows, "platt") for rows in (BINARY, LOGITS, TOP)),
        (NUMBERS, "variance_scaling"),
    ],
)
def test_a_calibrator(api, rows, method):
    fit = api.calibrator(api.upload(rows), method=method)
    offline, new = load_fit(api.get(f"calibrators/{fit['name']}/export")), unlabelled(rows)
    # An option about the file sends the rows to the server's general reader.
    assert offline.apply(new).raw == api.apply(fit, new) == api.apply(fit, new, encoding="utf-8")


@pytest.mark.parametrize(
    ("rows", "settings", "new"),
    [
        (CLASSES, {"score": "aps", "calibrator": {"method": "temperature"}, "keep_top_class": True}, SHUFFLED),
        (CLASSES, {"score": "raps", "conditional": "class"}, None),
        (CLASSES | WEIGHTS, {"conditional": "group"}, None),
        (CLASSES, {"abstain": True, "alpha": 0.5}, None),
        (BINARY, {}, None),
        (BINARY | {"groups": [1, 2] * (ROWS // 2)}, {"conditional": "group"}, {"logits": [2], "groups": ["1.0"]}),
        (arrays(tagger(ROWS)) | EXTRAS, {"conditional": "group"}, None),
        (NUMBERS | WEIGHTS, {"score": "normalized"}, None),
        (NUMBERS, {"score": "cqr", "conditional": "group"}, {"lower": [2, 0], "upper": [1, 3], "groups": ["a", "new"]}),
    ],
)
def test_a_conformal_predictor(api, rows, settings, new):
    fit = api.conformal(api.upload(rows), **settings)
    offline, new = load_fit(api.get(f"conformal/{fit['name']}/export")), new or unlabelled(rows)
    has_p_values = fit["kind"] != "regression" and not fit["abstain"]
    for options in {}, {"alpha": 0.45, "seed": 3, "p_values": has_p_values}:
        answer = offline.predict({name: np.array(values) for name, values in new.items()}, **options).raw
        assert answer == api.predict(fit, new, **options) == api.predict(fit, new, encoding="utf-8", **options)


def test_it_needs_nothing_but_numpy_and_says_what_is_wrong(api, tmp_path):
    fit = api.conformal(api.upload({"labels": list(range(1, 100)), "mean": [0] * 99}))
    (path := tmp_path / "fit.json").write_text(json.dumps(api.get(f"conformal/{fit['name']}/export", scores=False)))
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['nextpoint', 'scipy', 'pydantic', 'pyarrow', 'pandas']));"
        "import nextpoint_client; print(nextpoint_client.load_fit(sys.argv[1]).predict({'mean': [1]}).intervals)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "[[-89.0, 91.0]]\n"
    small = load_fit(path)
    for call, words in [
        (lambda: small.predict({"mean": [1]}, alpha=0.2), "exported without"),
        (lambda: small.predict({"mean": [np.nan]}), "/mean"),
        (lambda: small.predict({"mean": [1], "ids": [1, 2]}), "differ in length"),
        (lambda: small.predict({"probabilities": [0.5]}), "`mean`"),
        (lambda: small.predict({"mean": [1], "ids": 1}), "/ids"),
        (lambda: small.predict({"mean": [1], "groups": [None]}), "/groups"),
        (lambda: small.apply({"mean": [1]}), "`predict`"),
        (lambda: load_fit(fit), "not the export"),
    ]:
        with pytest.raises(Invalid, match=words):
            call()
