import numpy as np
import pytest

from tests.api.calls import Calls, X, Y, bowl, checked

IDLE = {"name": "idle", "type": "categorical", "values": ["a", "b"]}


@pytest.fixture(scope="module")
def study(server):
    calls = Calls(server, [X, Y, IDLE])
    rng = np.random.default_rng(0)
    calls.observe([{"x": x, "y": y, "idle": str(rng.choice(["a", "b"]))} for x, y in rng.uniform(-2, 2, (30, 2))])
    calls.told = calls.run(4)
    return calls


def test_importance_ranks_the_parameters(study):
    reply = study.get("/importance")
    shares = reply["importance"]["value"]
    assert list(shares) == ["y", "x", "idle"]
    assert sum(shares.values()) == pytest.approx(1)
    # The variances of (x - 0.5)^2 and (y + 1)^2 over [-2, 2].
    assert shares["x"] == pytest.approx((64 / 45 + 4 / 3) / (128 / 45 + 20 / 3), abs=0.05)
    assert (reply["observations_seen"], reply["stale"]) == (34, False)


def test_acquisition_prefers_the_optimum_to_a_corner(study):
    points = [{"x": 0.5, "y": -1, "idle": "a"}, {"x": -2, "y": 2, "idle": "a"}]
    near, far = study.post("/acquisition", points=points)["values"]
    assert near > far
    assert (
        study.post("/acquisition", 422, points=[{"x": 9, "y": 0, "idle": "a"}])["errors"][0]["pointer"] == "/points/0/x"
    )


def test_optimum_is_believed_to_be_where_it_is(study):
    reply = study.get("/optimum", samples=100)
    assert len(reply["samples"]) == 100
    assert np.median([bowl(sample["parameters"]) for sample in reply["samples"]]) < 0.02
    assert reply["value"]["lower"] <= reply["value"]["mean"] <= reply["value"]["upper"]
    assert reply["value"]["mean"] == pytest.approx(0, abs=0.1)
    study.get("/optimum", 422, samples=0)


def test_model_checks_what_it_predicted_before_each_result(study):
    checks = study.get("/model")["calibration"]["value"]
    assert (checks["forecasts"]["rows"], checks["leave_one_out"]["rows"]) == (4, 34)
    first, trial = checks["forecasts"]["points"][0], study.told[0]
    assert first["observed"] == trial["values"]["value"]
    shown = trial["predictions"]["value"]
    assert (first["lower"], first["upper"]) == pytest.approx((shown["lower"], shown["upper"]))


def test_too_few_results_are_a_conflict(server):
    calls = Calls(server)
    assert "no model yet" in calls.get("/importance", 409)["detail"]
    calls.observe([{"x": 0, "y": 0}])
    assert "3 results" in calls.get("/optimum", 409)["detail"]
    assert calls.get("/model")["calibration"] == {}


def test_a_chosen_method_is_used_reported_and_evaluated(server):
    calls = Calls(server, model={"kind": "sparse_gp", "kernel": "se"}, acquisition={"kind": "pi"}, max_cost=1e6)
    calls.observe([{"x": x, "y": y} for x in (-2, 0, 2) for y in (-2, 0, 2)])
    assert [trial["source"] for trial in calls.ask(count=2)["trials"]] == ["model", "model"]
    model = calls.get("/model")
    assert (model["kind"], model["kernel"], model["acquisition"]) == ("sparse_gp", "se", "pi")
    method = model["method"]
    assert (method["surrogate"]["inducing_points"], method["utility"]["kind"], method["weights"]) == (
        True,
        "pi",
        ["cost"],
    )
    reply = calls.post("/acquisition", points=[{"x": -2, "y": 2}])
    assert reply["quantity"] == "probability of improvement"
    assert reply["quantities"] == pytest.approx([0], abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "pointer", "reason"),
    [
        ({"acquisition": {"kind": "ei", "kappa": 2}}, "/acquisition/kappa", "only `lcb`"),
        ({"model": {"dimensions": 1}}, "/model/dimensions", "only `embedding`"),
        ({"model": {"kind": "embedding", "dimensions": 3}}, "/model/dimensions", "2 can be embedded"),
        ({"model": {"kind": "embedding"}, "parameters": [IDLE]}, "/model/kind", "0 can be embedded"),
        ({"model": {"kind": "neural", "kernel": "se"}}, "/model/kernel", "no kernel"),
        ({"model": {"kind": "neural"}, "related": ["other"]}, "/model/kind", "related"),
        (
            {"model": {"kind": "forest"}},
            "/model/kind",
            "neither built in nor installed on this server, which has: auto",
        ),
        ({"acquisition": {"kind": "os.system"}}, "/acquisition/kind", "neither built in nor installed"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(server, name, fields, pointer, reason):
    reply = checked(server.http.post("/v1/experiments", json={"name": name, "parameters": [X, Y]} | fields), 422)
    (error,) = reply["errors"]
    assert error["pointer"] == pointer
    assert reason in error["detail"]
