"""Axes, awkward histories and the trial table, without a server."""

import resource
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from nextpoint.charts import parts
from nextpoint.charts.bundle import vega_bundle
from nextpoint.charts.contour import contour
from nextpoint.charts.parallel import parallel
from nextpoint.charts.progress import progress
from nextpoint.charts.rendering import render, specification
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.timeline import timeline
from nextpoint.errors import Conflict
from nextpoint.service.views.table import table
from nextpoint.spec.charts import ChartOptions, Cut, Record, Section, Story, Viewpoint
from nextpoint.spec.dashboard import TableQuery
from nextpoint.spec.definition import Definition
from tests.api.calls import X, Y
from tests.dashboard.specifications import rows_with

SIZE = {"name": "size", "type": "ordinal", "values": ["small", "medium", "large"]}


def record(id, value, parameters=None, **fields):
    usual = {"state": "completed", "cost": 1, "worker": "w", "source": "model", "started": id, "ended": id + 1}
    values = {} if value is None else {"value": value}
    return Record(
        id, parameters=parameters or {"x": 0}, values=values, revision=id, counts=bool(values), **usual | fields
    )


def story(records, parameters=(X,), **fields):
    return Story(Definition(name="e", parameters=list(parameters), **fields), records, now=20)


@pytest.mark.parametrize(
    ("ruler", "ticks"),
    [
        (Ruler("", 0, 1), [0, 0.2, 0.4, 0.6, 0.8, 1]),
        (Ruler("", 0.1, 0.3), [0.1, 0.15, 0.2, 0.25, 0.3]),
        (Ruler("", 1, 3, whole=True), [1, 2, 3]),
        (Ruler("", 1e-5, 0.1, log=True), [1e-5, 1e-4, 1e-3, 0.01, 0.1]),
        (Ruler("", 4, 128, log=True), [5, 10, 20, 50, 100]),
        (Ruler("", 10, 14, log=True), [10, 11, 12, 13, 14]),
        (Ruler.of_choices("", "abc"), [0, 1, 2]),
    ],
)
def test_ticks_are_round(ruler, ticks):
    assert ruler.ticks(5) == ticks


@pytest.mark.parametrize(
    ("values", "scale", "is_log"),
    [
        ([0.01, 0.02, 0.03, 5], "auto", True),
        ([0.01, 70, 80, 90], "auto", False),
        ([0, 0.02, 0.03, 5], "log", False),
        ([1, 2], "log", True),
    ],
)
def test_which_values_get_a_log_axis(values, scale, is_log):
    assert Ruler.of_values("", values, scale).log == is_log


@pytest.mark.parametrize(
    "values", [[0], [3, 3], [-1e308, 1e308], [5e-324, 1e-320, 1e300], [1e9 + 0.1, 1e9 + 0.2]], ids=str
)
@pytest.mark.parametrize("chart", [progress, parallel])
def test_extreme_and_constant_values_are_drawn(chart, values):
    drawn = render(chart(story([record(*each) for each in enumerate(values)]), ChartOptions()), "svg")
    assert b"NaN" not in drawn and b"Infinity" not in drawn
    assert "value" in ElementTree.fromstring(drawn).itertext()


def test_values_beyond_1e300_keep_their_places():
    chart = specification(progress(story([record(0, 1e301), record(1, 3e305)]), ChartOptions()))
    assert {row["y"] for row in rows_with(chart, "trial")} == {1e301, 3e305}


def test_a_limit_on_address_space_is_named_and_ends_no_process():
    chart, before = progress(story([record(0, 1)]), ChartOptions()), resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (60 * 2**30, before[1]))
    try:
        for draw in (vega_bundle, lambda: render(chart, "png")):
            with pytest.raises(Conflict, match=r"limit is 60 GiB \(ulimit -v"):
                draw()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_long_history_is_thinned_and_keeps_every_improvement():
    values = np.random.default_rng(0).normal(size=10_000)
    told = story([record(*each) for each in enumerate(values.tolist())], objectives=[{"direction": "maximize"}])
    chart = specification(progress(told, ChartOptions()))
    drawn = {row["trial"] for row in rows_with(chart, "trial")}
    assert set(np.flatnonzero(values == np.maximum.accumulate(values))) <= drawn
    assert len(drawn) < 400 and "300 of 10,000" in " ".join(chart["title"]["subtitle"])


def test_a_workers_overlapping_trials_get_lanes_of_their_own():
    spans = [(0, 10), (2, 4), (4, None), (10, 12)]
    records = [record(id, None, started=start, ended=end) for id, (start, end) in enumerate(spans)]
    bars = rows_with(specification(timeline(story(records), ChartOptions())), "top")
    assert bars[0]["top"] == bars[3]["top"] < bars[0]["bottom"] < bars[1]["top"] == bars[2]["top"]
    assert bars[2]["end"] == 20_000


def test_contours_of_a_cone_are_circles_with_the_smallest_on_top():
    grid = np.linspace(-2, 2, 41).tolist()
    heights = [float(np.hypot(x - 0.5, y)) for x in grid for y in grid]
    section = Section({"x": grid, "y": grid}, heights, heights, [], [], [])
    cut = Cut(Viewpoint(0, {"x": 0, "y": 0}, 0, [], False), "value", [section], None)
    bands = rows_with(specification(contour(story([record(0, 1)], [X, Y]), ChartOptions(), cut)), "band")
    half_step = max(heights) / 28
    whole = [band for band in bands if band["level"] + half_step < 1.5][:6]
    assert [band["level"] / half_step for band in whole] == pytest.approx([11, 9, 7, 5, 3, 1])
    for band in whole:
        radii = np.hypot(np.array(band["x"]) - 0.5, band["y"])
        assert radii == pytest.approx(band["level"] + half_step, abs=0.01)


TRIALS = story(
    [
        record(0, 3.0, {"x": -1, "size": "large"}, worker="GPU-1"),
        record(1, None, {"x": 0.5, "size": "small"}, state="running", worker=None),
        record(2, 1.0, {"x": 1.5, "size": "medium"}),
        record(3, 2.0, {"x": 0.001, "size": "large"}),
    ],
    [X, SIZE],
)


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({}, [3, 2, 1, 0]),
        ({"sort": "values.value", "order": "ascending"}, [2, 3, 0, 1]),
        ({"sort": "values.value"}, [0, 3, 2, 1]),
        ({"sort": "parameters.size", "order": "ascending"}, [1, 2, 0, 3]),
        ({"state": "running"}, [1]),
        ({"filter": "x>=1e-3, value < 2.5"}, [3, 2]),
        ({"filter": "size = 'Large'"}, [3, 0]),
        ({"filter": "size != large,"}, [2, 1]),
        ({"filter": "gpu"}, [0]),
        ({"filter": "2"}, [2]),
        ({"filter": "x > 1 or x < 0"}, [2, 0]),
        ({"filter": "size = large AND value > 2 or state = running"}, [1, 0]),
        ({"filter": "x>0,not size=small"}, [3, 2]),
        ({"filter": "X = 0.5"}, [1]),
        ({"offset": 3}, [0]),
    ],
)
def test_the_table_sorts_and_filters(query, ids):
    assert [row.id for row in table(TRIALS, TableQuery(**query)).rows] == ids


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("z > 1", "no column “z”. There are x, size, value, id"),
        ("x < big", "needs a number"),
        ("x < 0,5", "a point for decimals"),
        ("0 < x < 1", "two conditions"),
        ("(x > 0 or x < 1) and id > 1", "Leave out the brackets"),
    ],
)
def test_a_filter_that_cannot_be_read_says_why(text, cause):
    assert cause in table(TRIALS, TableQuery(filter=text)).problem


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("x > 0 and value > 5", "No trial matches “value > 5”: value runs from 1 to 3."),
        ("size = huge", "No trial matches “size = huge”: size is large, small or medium."),
        ("x > 1, x < 0", "Each condition matches some trials, but no trial matches them all."),
    ],
)
def test_a_filter_that_matches_nothing_says_why(text, why):
    assert table(TRIALS, TableQuery(filter=text)).why_none == why


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("cost > 15", [3, 2]),
        ("trial.cost > 15", []),
        ("infeasible", [3]),
        ("state = infeasible or feasible = false", [3]),
        ("pareto", [2, 0]),
        ("salt and water = 1,4-dioxane and not pareto", [1]),
        ('salt and water = "a or b"', [3, 2]),
    ],
)
def test_the_users_own_names_and_choices_come_first_in_a_filter(text, ids):
    told = [("1,4-dioxane", 1, 10), ("1,4-dioxane", 0, 12), ("a or b", 2, 20), ("a or b", 9, 30)]
    records = [
        replace(
            record(id, 0, {"salt and water": choice}),
            values={"gain": gain, "cost": cost},
            feasible=id < 3,
            counts=id < 3,
        )
        for id, (choice, gain, cost) in enumerate(told)
    ]
    solvent = {"name": "salt and water", "type": "categorical", "values": ["1,4-dioxane", "a or b"]}
    objectives = [{"name": "gain", "direction": "maximize"}, {"name": "cost"}]
    page = table(story(records, [solvent], objectives=objectives), TableQuery(filter=text))
    assert ([row.id for row in page.rows], page.front) == (ids, [id for id in ids if id in (0, 2)])


def test_charts_keep_the_digits_that_tell_values_apart():
    narrow = {"name": "x", "type": "float", "low": 1000, "high": 1001}
    told = story([record(0, 5000.125, {"x": 1000.3}), record(1, 5000.375, {"x": 1000.712345678})], [narrow])
    chart = specification(parallel(told, ChartOptions()))
    assert {row["tip"] for row in rows_with(chart, "tip")} == {
        "Trial 0\nvalue\t5000.125\nx\t1000.3",
        "Trial 1\nvalue\t5000.375\nx\t1000.712",
    }
    assert {"1000.2", "1000.4"} < {row["text"] for row in rows_with(chart, "text")}


def test_the_best_so_far_of_a_target_is_the_nearest():
    records = [record(*each) for each in enumerate([9.0, 6.0, 1.0, 7.5])]
    chart = specification(progress(story(records, objectives=[{"direction": "target", "target": 7.4}]), ChartOptions()))
    assert [row["y"] for row in rows_with(chart, "y", without="trial")] == [9, 6, 7.5, 7.5]


def test_an_axis_of_many_choices_carries_only_the_names_that_it_shows():
    ruler = Ruler.of_choices("molecule", (f"m{index}" for index in range(100_000)))
    chart = parts.single([parts.marks([{"x": 7}]).mark_point().encode(x=ruler.x("x", 160))], "", "", 300)
    assert len(str(specification(chart))) < 3_000
    assert {"m0", "m10000", "m90000"} < set(ElementTree.fromstring(render(chart, "svg")).itertext())
