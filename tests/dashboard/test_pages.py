"""The main paths, in Chromium."""

import csv
import io

import numpy as np
from playwright.sync_api import expect

from tests.api.calls import Calls, checked
from tests.dashboard.browsing import (
    CHOICES,
    KIND,
    LOSS,
    RATE,
    WORKER,
    card,
    downloaded,
    expect_charts,
    open_tab,
    press,
    settle,
    visit,
)


def assert_no_markup(page):
    expect(page.locator("main, dialog, #tip").locator("i, img, script")).to_have_count(0)


def test_users_text_stays_text_in_pages_charts_and_tooltips(page, server, tuned):
    visit(page, server.url)
    page.get_by_role("searchbox").fill(tuned.name)
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(f"minimise {LOSS}active12 completed · 2 running")
    page.get_by_role("link", name=tuned.name).click()
    expect(page.locator("h1")).to_have_text(tuned.name)
    expect_charts(page, ["progress", "cost", "parallel", "importance", "curves", "timeline"])
    expect(page.locator("[data-chart=timeline] svg")).to_contain_text(WORKER)

    point = page.locator("[data-chart=progress] .role-mark.mark-symbol path").last
    point.hover()
    best = tuned.get("/best")["observed"]
    expect(page.locator("#tip")).to_contain_text(f"Trial {best['id']}{LOSS}")
    assert_no_markup(page)
    point.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{RATE}{best['parameters'][RATE]:.6f}"[:-3])
    expect(page.get_by_role("dialog")).to_contain_text(WORKER)
    assert_no_markup(page)

    page.get_by_role("dialog").get_by_role("link", name="Why this point").click()
    expect(page.get_by_label("Trial", exact=True)).to_have_value(str(best["id"]))
    press(page, "Newest suggestion")
    expect(page.locator("[data-chart=slices] .note")).to_contain_text("Through trial 13, with the 12 results known")
    page.get_by_label("Up").select_option(KIND)
    expect(page.locator("[data-chart=contour] svg")).to_contain_text(CHOICES[0])
    expect_charts(page, ["slices", "contour", "optimum", "forecasts"])
    assert downloaded(page, "Download “Slices” as PNG").startswith(b"\x89PNG")
    for tab in ("Trials", "Ask and tell", "Definition"):
        open_tab(page, tab)
        expect(page.locator("main")).to_contain_text(KIND)
        assert_no_markup(page)


def test_an_open_page_follows_its_experiment(page, server):
    calls = Calls(server)
    visit(page, server.url, f"experiments/{calls.name}")
    expect(page.locator("[data-chart=progress]")).to_contain_text("No trial has completed yet.")
    calls.tell(calls.one(worker="first"), 4.25)
    calls.one(worker="second")
    expect(page.locator(".tiles")).to_contain_text("Best value4.25trial 0")
    expect(page.locator(".tiles")).to_contain_text("Active workers11 running")
    expect(page.locator("[data-chart=progress] svg")).to_be_visible()
    expect(page.locator("[data-chart=timeline] svg")).to_contain_text("second")


def test_the_table_sorts_filters_pages_and_exports_by_keyboard(page, server):
    calls = Calls(server)
    told = calls.observe([{"x": x, "y": 0} for x in np.linspace(-2, 2, 60).tolist()])
    visit(page, server.url, f"experiments/{calls.name}/trials")
    ids = page.locator("tbody tr td:first-child")
    expect(ids).to_have_text([str(id) for id in range(59, 9, -1)])
    page.get_by_role("button", name="Next").press("Enter")
    expect(ids).to_have_count(10)

    heading = page.get_by_role("columnheader", name="value").get_by_role("button")
    heading.press("Enter")
    ranked = [str(trial["id"]) for trial in sorted(told, key=lambda trial: trial["values"]["value"])]
    expect(ids).to_have_text(ranked[:50])
    expect(heading).to_be_focused()
    page.get_by_label("Filter").fill("x > 1.9")
    expect(ids).to_have_text(["58", "59"])
    assert len(list(csv.DictReader(io.StringIO(downloaded(page, "Export CSV").decode("utf-8-sig"))))) == 60

    page.get_by_role("button", name="Trial 58").press("Enter")
    page.get_by_text("Correct this result").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("-5\n")
    expect(page.locator("tr.best")).to_contain_text("58completed-5")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_experiment_is_created_asked_and_told_by_hand(page, server, name):
    page.refusals = [422]
    visit(page, server.url, "new")
    card(page, "Name and budget").get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Most trials").fill("3")
    press(page, "Add parameter")
    heat, flour = card(page, "Parameters").locator(".row").all()
    for label, text in {"Name": "heat", "From": "250", "To": "150", "Step": "5"}.items():
        heat.get_by_role("textbox", name=label, exact=True).fill(text)
    flour.get_by_label("Name").fill("flour")
    flour.get_by_label("Type").select_option("categorical")
    flour.get_by_label("Values").fill("rye, wheat ,spelt")
    card(page, "Objectives").get_by_label("Name").fill("taste")
    page.get_by_label("Direction").select_option("maximize")
    press(page, "Create the experiment")
    expect(page.get_by_role("alert")).to_contain_text("parameters 1: low (250) is above high (150) for 'heat'")
    heat.get_by_role("textbox", name="To", exact=True).fill("300")
    press(page, "Create the experiment")

    page.get_by_label("How many").fill("4")
    press(page, "Ask")
    expect(card(page, "Ask for the next trials")).to_contain_text("3 new trials below. The budget is spent.")
    first, second, third = (card(page, f"Trial {id}") for id in range(3))
    second.get_by_role("textbox", name="taste", exact=True).fill("8")
    first.get_by_role("textbox", name="taste", exact=True).fill("7,5")
    press(first, "Tell")
    expect(first).to_contain_text("Use a point for decimals")
    first.get_by_role("textbox", name="taste", exact=True).fill("7.5")
    press(first, "Tell")
    expect(first).to_have_count(0)
    second.get_by_text("Standard errors, or").click()
    second.get_by_label("Standard error of taste").fill("0.5")
    second.get_by_role("textbox", name="heat").fill("295")
    press(second, "Tell")
    expect(second).to_have_count(0)
    press(third, "It failed")
    expect(page.get_by_text("No trial is running.")).to_be_visible()

    own = card(page, "Add a result of your own")
    own.get_by_role("textbox", name="heat").fill("260")
    own.get_by_label("flour").select_option(label="spelt")
    own.get_by_role("textbox", name="taste").fill("9")
    press(own, "Add the result")
    expect(own).to_contain_text("Stored as trial 3.")
    table = {"name": "past.csv", "mimeType": "text/csv", "buffer": b"heat;flour;taste\n255;rye;6,5\n"}
    page.get_by_label("A CSV, Excel or Parquet file").set_input_files(table)
    press(page, "Import")
    expect(card(page, "Import a table")).to_contain_text("1 trial read.")
    page.get_by_label("A CSV, Excel or Parquet file").set_input_files(table)
    press(page, "Import")
    expect(card(page, "Import a table")).to_contain_text("matched by settings and result: row 2 (trial 4)")

    trials = checked(server.http.get(f"/v1/experiments/{name}/trials"))["trials"]
    assert [(trial["state"], (trial["values"] or {}).get("taste")) for trial in trials] == [
        *[("completed", 7.5), ("completed", 8), ("failed", None), ("completed", 9), ("completed", 6.5)]
    ]
    assert (trials[1]["sem"], trials[1]["parameters"]["heat"]) == ({"taste": 0.5}, 295)
    assert trials[3]["parameters"] == {"heat": 260, "flour": "spelt"}

    open_tab(page, "Definition")
    page.get_by_label("Most trials").fill("9")
    press(page, "Save")
    expect(page.locator(".title .badge")).to_have_text("active")
    press(page, "Pause")
    expect(page.locator(".title .badge")).to_have_text("paused")
    page.get_by_label("Its name").fill(name)
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Experiments")
    checked(server.http.get(f"/v1/experiments/{name}"), 404)


def drop(page, filename, text):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [filename, text])


def test_null_and_lists_are_typed_shown_and_chosen(page, server, name):
    visit(page, server.url, "new")
    card(page, "Name and budget").get_by_label("Name", exact=True).fill(name)
    row = card(page, "Parameters")
    row.get_by_label("Name").fill("layers")
    row.get_by_label("Type").select_option("categorical")
    row.get_by_label("Values").fill("null, 8, [64, 64], [[3, 3], [relu]]")
    press(page, "Create the experiment")
    own = card(page, "Add a result of your own")
    for id, label in enumerate(["null", "[64, 64]"]):
        own.get_by_label("layers").select_option(label=label)
        own.get_by_role("textbox", name="value", exact=True).fill("1")
        press(own, "Add the result")
        expect(own).to_contain_text(f"Stored as trial {id}.")
    stored = checked(server.http.get(f"/v1/experiments/{name}"))
    assert stored["parameters"][0]["values"] == [None, 8, [64, 64], [[3, 3], ["relu"]]]
    open_tab(page, "Trials")
    expect(page.locator("tbody tr td:nth-child(4)")).to_have_text(["[64, 64]", "null"])


def test_a_dropped_file_is_scored_calibrated_and_conformalised(page, server, name):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 1, 1], 400)
    claimed = chances**3 / (chances**3).sum(axis=1, keepdims=True)
    classes = ["cat", "dog", CHOICES[0]]
    rows = [
        [rng.choice(classes, p=chance), rng.choice(classes), *claim]
        for chance, claim in zip(chances, claimed, strict=True)
    ]
    visit(page, server.url, "predictions")
    drop(page, f"{name}.csv", "\n".join(",".join(map(str, row)) for row in [["first", "second", *classes], *rows]))

    # Two columns could hold the truth, so the user has to say.
    expect(page.locator("[role=status] .bad")).to_be_visible()
    page.get_by_label("What first holds").select_option("label")
    for each in classes:
        page.get_by_label(f"What {each} holds").select_option("probabilities")
    expect(page.locator("[role=status] .good")).to_have_text("Reads as 400 rows: class probabilities, 3 classes.")
    press(page, "Upload and score")
    expect(page.locator("h1")).to_have_text(name)
    scores = checked(server.http.get(f"/v1/predictions/{name}/calibration"))
    expect(page.locator(".tiles")).to_contain_text(f"Calibration error{scores['ece']:.3g}")

    calibrate, conformal = (
        page.get_by_role("region", name=each, exact=True) for each in ("Calibrate", "Conformal prediction")
    )
    calibrate.get_by_label("Method").select_option("temperature")
    press(calibrate, "Fit")
    expect(calibrate.locator("svg")).to_contain_text("After")
    fitted = checked(server.http.get(f"/v1/calibrators/{name}-calibrator"))
    expect(calibrate).to_contain_text(f"temperature{fitted['parameters']['temperature']:.4g}")
    assert downloaded(page, "Download calibrated rows").count(b"\n") == 401

    conformal.get_by_label("Coverage, %").fill("80")
    press(conformal, "Fit")
    expect(conformal.locator("svg")).to_contain_text(f"class {CHOICES[0]}")
    expect(conformal).to_contain_text("Coverage80.3%target 80%")  # The 321st of 400 scores.
    assert downloaded(page, "Download the sets").count(b"\n") == 401
    assert_no_markup(page)


def test_a_regression_without_uncertainty_still_gets_intervals(page, server, name):
    visit(page, server.url, "predictions")
    table = "y,mean\n" + "".join(f"{row + (row % 5 - 2) / 4},{row}\n" for row in range(50))
    page.locator("input[type=file]").set_input_files(
        {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": table.encode()}
    )
    expect(page.locator("[role=status] .good")).to_have_text("Reads as 50 rows: regression.")
    press(page, "Upload and score")
    press(page, "Fit")
    expect(page.locator("main")).to_contain_text("Mean width1of the intervals")
    expect_charts(page, ["coverage"])


def test_the_api_docs_need_no_other_host(page, server):
    page.goto(f"{server.url}/docs")
    page.locator(".opblock-summary-path[data-path='/healthz']").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')


def test_the_theme_follows_the_system_until_it_is_switched(page, server):
    page.emulate_media(color_scheme="dark")
    visit(page, server.url, "new")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")
    press(page, "Switch between light and dark")
    page.reload()
    settle(page)
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 248)")
