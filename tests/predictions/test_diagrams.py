import io
from xml.etree import ElementTree

import altair as alt
import pytest

from tests.predictions.routes import arrays
from tests.uncertainty.samples import classifier, regressor


@pytest.mark.parametrize("data", [classifier(300, temperature=2), regressor(300, scale=2)], ids=["classes", "values"])
def test_the_diagram_shows_the_scores_before_and_after(api, data):
    upload = api.upload(arrays(data))
    calibrator = api.calibrator(upload)
    scores = api.scores(upload)
    error = f"{scores.get('ece') or scores['calibration_error']:.3g}"
    for path, query, words in (
        (f"predictions/{upload['name']}", {}, [error]),
        (f"predictions/{upload['name']}", {"calibrator": calibrator["name"]}, [error, "After", "flatters"]),
        (f"calibrators/{calibrator['name']}", {}, [error, "After", "cross-validated"]),
    ):
        svg = api.http.get(f"/v1/{path}/reliability.svg", params=query)
        assert svg.headers["content-type"] == "image/svg+xml"
        text = " ".join(ElementTree.parse(io.BytesIO(svg.content)).getroot().itertext())
        assert all(word in text for word in words), text
    png = api.http.get(f"/v1/{path}/reliability.png")
    assert png.headers["content-type"] == "image/png" and png.content.startswith(b"\x89PNG")
    alt.VConcatChart.validate(api.get(f"{path}/reliability.json"))


def test_a_regression_without_uncertainty_has_nothing_to_draw(api):
    upload = api.upload({"labels": [1.5, 2], "mean": [1, 2]})
    assert "`std`" in api.get(f"predictions/{upload['name']}/reliability.png", 422)["detail"]
