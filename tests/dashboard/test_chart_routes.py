"""The charts' routes, and that what they draw is what the rest of the API says."""

import io
from itertools import accumulate
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.api.calls import Calls, X, Y, checked
from tests.dashboard.browsing import CHOICES, KIND, LOSS, RATE, WORKER
from tests.dashboard.specifications import assert_valid, rows_with

ONE_OBJECTIVE = [
    *("progress", "cost", "timeline", "parallel", "curves"),
    *("importance", "slices", "contour", "optimum", "forecasts"),
]


def svg_text(calls, chart, **query):
    reply = calls.http.get(f"{calls.path}/charts/{chart}.svg", params=query)
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/svg+xml"), reply.text
    root = ElementTree.fromstring(reply.content)
    assert {each.tag.partition("}")[2] for each in root.iter()}.isdisjoint({"script", "img", "image", "i", "b", "a"})
    return list(root.itertext())


@pytest.mark.parametrize("chart", ONE_OBJECTIVE)
def test_each_chart_is_valid_and_users_text_stays_text(tuned, chart):
    assert_valid(tuned.get(f"/charts/{chart}.json"))
    wanted = {"timeline": WORKER, "importance": KIND, "contour": RATE, "optimum": CHOICES[0]}.get(chart, LOSS)
    assert any(wanted in text for text in svg_text(tuned, chart))


def test_a_png_is_twice_the_width_asked_for(tuned):
    reply = tuned.http.get(f"{tuned.path}/charts/progress.png", params={"width": 500})
    image = Image.open(io.BytesIO(reply.content))
    assert (reply.headers["content-type"], image.width) == ("image/png", 1000)
    assert (0x00, 0x72, 0xB2) in {colour for _, colour in image.convert("RGB").getcolors(2**20)}


def test_best_so_far_is_the_running_minimum_by_trial_and_by_cost(tuned):
    told = tuned.trials(state="completed")
    values = [trial["values"][LOSS] for trial in told]
    for chart, places in [("progress", range(12)), ("cost", accumulate(trial["cost"] for trial in told))]:
        line = rows_with(tuned.get(f"/charts/{chart}.json"), "x", "y", without="trial")
        drawn = [min(row["y"] for row in line if row["x"] <= place) for place in places]
        assert drawn == list(accumulate(values, min))


def test_a_slice_is_what_predict_says_on_a_log_axis(tuned):
    slices = tuned.get("/charts/slices.json", x=RATE)
    rows = rows_with(slices, "lower")
    best = tuned.get("/best")["observed"]["parameters"]
    predictions = tuned.post("/predict", points=[best | {RATE: row["x"]} for row in rows])["predictions"]
    assert [row["y"] for row in rows] == pytest.approx([each[LOSS]["mean"] for each in predictions])
    assert (rows[0]["x"], rows[-1]["x"]) == (1e-5, 1)
    assert slices["concat"][0]["vconcat"][0]["layer"][0]["encoding"]["x"]["scale"]["type"] == "log"
    running = [row for row in rows_with(slices, "x") if len(row) == 1]
    assert {trial["parameters"][RATE] for trial in tuned.trials(state="running")} < {row["x"] for row in running}


def test_looking_back_the_acquisition_peaks_at_the_trial(each_server):
    """With the trial itself counted as running, its acquisition would be nearly zero there."""
    calls = Calls(each_server, [X])
    calls.observe([{"x": x} for x in (-2, -1.3, -0.4, 0.2, 1.2, 2)], lambda point: np.sin(2 * point["x"]))
    first, second = calls.ask(count=2)["trials"]

    def worth_at(trial):
        slices = calls.get("/charts/slices.json", trial=trial["id"])
        assert {row["trial"] for row in rows_with(slices, "opacity")} == set(range(6))
        assert f"given {trial['id'] - 6} pending" in " ".join(slices["title"]["subtitle"]) or trial is first
        (here,) = (row for row in rows_with(slices, "worth") if row["x"] == trial["parameters"]["x"])
        return here["worth"]

    recorded = list(map(worth_at, (first, second)))
    assert min(recorded) > 0.5
    calls.tell(first, np.sin(2 * first["parameters"]["x"]))
    calls.get("/model", wait=100)
    assert list(map(worth_at, (first, second))) == recorded
    assert len(rows_with(calls.get("/charts/slices.json"), "opacity")) == 7
    archive = calls.get("/export")
    checked(calls.http.post(f"/v1/experiments:import?name={calls.name}-copy", json=archive), 201)
    copied = checked(calls.http.get(f"{calls.path}-copy/export"))["trials"][7]["rationale"]
    assert copied == archive["trials"][7]["rationale"] and copied["worth"] == 100 * recorded[1]


def test_slices_switch_conditional_parameters_and_skip_forbidden_points(server):
    kind = {"name": "kind", "type": "categorical", "values": ["a", "b"]}
    extra = {"name": "extra", "type": "int", "low": 1, "high": 9, "when": {"kind": ["b"]}}
    rule = {"weights": {"x": 1, "y": 1}, "op": "<=", "bound": 0}
    calls = Calls(server, [X, Y, kind, extra], parameter_constraints=[rule])
    calls.observe([{"x": 0.5, "y": -1, "kind": "a"}, {"x": -1, "y": 0, "kind": "a"}])
    calls.observe([{"x": x, "y": -2, "kind": "b", "extra": 3} for x in (-2, -1, 0, 2)])
    along_x = rows_with(calls.get("/charts/slices.json", x="x"), "worth")
    assert [row["worth"] is None for row in along_x] == [row["x"] > 1 for row in along_x]
    assert {"x", "y", "kind", "b"} <= set(svg_text(calls, "slices"))
    assert "b" in svg_text(calls, "contour", x="kind")
    assert "switched off in trial 0" in calls.get("/charts/slices.json", 409, x="extra")["detail"]


def test_the_front_and_its_hypervolume_are_those_of_best(server):
    objectives = [{"name": "a", "threshold": 3}, {"name": "b", "direction": "maximize"}]
    calls = Calls(server, objectives=objectives, outcome_constraints=[{"metric": "c", "op": "<=", "bound": 3}])
    rows = np.random.default_rng(0).uniform(-2, 2, (16, 2)).tolist()
    told = [{"parameters": {"x": x, "y": y}, "values": {"a": x + 2, "b": x - y**2, "c": y + 2}} for x, y in rows]
    calls.post("/observations", observations=told)
    best, pareto, growth = (
        calls.get("/best", wait=0),
        *(calls.get(f"/charts/{c}.json") for c in ("pareto", "hypervolume")),
    )
    sets = [{row["trial"] for row in rows} for rows in pareto["datasets"].values() if "trial" in rows[0]]
    assert {trial["id"] for trial in best["pareto"]} in sets
    assert {row["trial"] for row in rows_with(pareto, "kind") if row["kind"] == "Infeasible"} == {
        index for index, (_, y) in enumerate(rows) if y > 1
    }
    assert rows_with(growth, "y")[-1]["y"] == pytest.approx(best["hypervolume"])
    assert_valid(pareto)
    assert_valid(growth)


def test_the_integrals_band_is_its_history(server):
    calls = Calls(server, [X], integral={})
    calls.run(8, lambda point: np.exp(-(point["x"] ** 2)))
    last, chart = calls.get("/integral"), calls.get("/charts/integral.json")
    drawn = rows_with(chart, "mean")[-1]
    assert [drawn[name] for name in ("x", "mean", "lower", "upper")] == [8, last["mean"], last["lower"], last["upper"]]
    assert_valid(chart)
    assert "Mean" in svg_text(calls, "slices")


def test_a_correction_shows_at_once(server):
    calls = Calls(server)
    calls.observe([{"x": 0.5, "y": 0}])
    assert rows_with(calls.get("/charts/progress.json"), "trial")[0]["y"] == 1
    calls.patch("/trials/0", value=7)
    assert rows_with(calls.get("/charts/progress.json"), "trial")[0]["y"] == 7


@pytest.mark.parametrize("chart", [*ONE_OBJECTIVE, "pareto", "hypervolume", "integral"])
def test_a_chart_with_nothing_to_draw_says_why(server, chart):
    calls = Calls(server)
    refusal = calls.get(f"/charts/{chart}.png", 409, wait=0)
    assert checked(server.http.get(f"/dashboard/experiments/{calls.name}/charts/{chart}?wait=0")).keys() == {"empty"}
    assert refusal["detail"].endswith(".")


@pytest.mark.parametrize(
    ("chart", "query", "status", "cause"),
    [
        ("pie", {}, 422, "progress"),
        ("progress", {"metric": "lost"}, 422, "no objective 'lost'"),
        ("progress", {"width": 10**6}, 422, "/width"),
        ("progress", {"widht": 500}, 422, "not a query parameter"),
        ("slices", {"x": "z"}, 422, "no parameter 'z'"),
        ("slices", {"metric": "lost"}, 422, "not modelled"),
        ("slices", {"trial": 999}, 404, "no trial 999"),
        ("contour", {"x": RATE, "y": RATE}, 422, "another parameter"),
        ("optimum", {"x": "z"}, 422, "no parameter 'z'"),
    ],
)
def test_bad_options_are_named(tuned, chart, query, status, cause):
    assert cause in tuned.get(f"/charts/{chart}.svg", status, **query)["detail"]
