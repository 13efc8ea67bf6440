"""Uploads and fits, in Chromium."""

import csv
import io

import numpy as np
from playwright.sync_api import expect

from tests.api.calls import checked
from tests.dashboard.browsing import (
    CHOICES,
    assert_no_markup,
    box,
    card,
    choose_file,
    downloaded,
    expect_charts,
    press,
    question,
    visit,
)


def drop(page, filename, text):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [filename, text])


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
    expect(page.locator("[role=status] .good")).to_have_text("Reads as 400 rows: class probabilities, 3 classes.")
    expect(box(page, "What dog holds")).to_have_value("probabilities")
    expect(box(page, "What second holds")).to_have_value("")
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
    assert downloaded(page, "Download the calibrated rows").count(b"\n") == 401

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


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def bounds(errors, first=0):
    rows = (f"r{id},{id + error},{id},{id - 1},{id + 1}\n" for id, error in enumerate(errors, first))
    return "id,y,mean,lower,upper\n" + "".join(rows)


def test_a_fit_is_made_as_confirmed_applied_watched_and_rolled_back(page, server, name):
    page.refusals = [409]
    errors = [0.5, -0.5, 0.25, 0.75, 2] * 10
    checked(server.http.put(f"/v1/predictions/{name}-other", content=bounds([9] * 30)), 201)
    visit(page, server.url, "predictions")
    choose_file(page.locator(".drop input"), bounds(errors).replace("r1,0.5,", "r1,,"), f"{name}.csv")
    verdict = page.locator("[role=status]:has(.notice)")
    expect(verdict).to_contain_text("skip such rows with “Skip incomplete rows”")
    box(page, "Skip incomplete rows").check()
    expect(verdict).to_contain_text("Reads as 49 rows")
    box(page, "What y holds").select_option("")
    expect(verdict).to_contain_text("Name the column of true values with “The truth”")
    box(page, "What y holds").select_option("label")
    box(page, "Coverage that the bounds claim, %").fill("80")
    press(page, "Upload and score")
    expect(page.locator(".heading")).to_contain_text("49 rows: regression, with 80% bounds")

    expect(page.get_by_role("region", name="Calibrate")).to_have_count(0)
    expect(box(page, "Score").locator("option")).to_have_text(["One width (absolute)", "From the bounds (cqr)"])
    box(page, "Coverage, %").fill("70")
    press(page, "Fit")
    expect(page.locator("main")).to_contain_text("Mean width1.5of")
    expect(page.locator(".notice.bad")).to_have_count(0)
    kept = rows_of(downloaded(page, "Download the intervals"))
    assert [(row["row"], row["id"]) for row in kept[:2]] == [("2", "r0"), ("4", "r2")]
    box(page, "Check it on").select_option(f"{name}-other")
    expect(page.locator(".notice.bad")).to_contain_text("too few")
    expect(page.locator("main")).to_contain_text("Coverage0%target 70%")

    checked(server.http.put(f"/v1/predictions/{name}", content=bounds([3] * 20)))
    expect(page.locator("main")).to_contain_text("has changed since this was fitted")
    press(page, "Fit")
    press(question(page, f"Replace {name}-conformal?"), "Replace it")
    expect(page.locator("main")).to_contain_text("Mean width6of")

    visit(page, server.url, "predictions")
    page.get_by_role("link", name=f"{name}-conformal").click()
    press(page, "Use version 1")
    press(page, "Use it")
    expect(page.locator(".heading")).to_contain_text("Version 1")
    choose_file(box(page, "A file of predictions"), "id,mean,lower,upper\n007,10,9,11\n")
    box(page, "Coverage, %").fill("95")
    (row,) = rows_of(downloaded(page, "Apply and download"))
    assert (row["id"], float(row["lower"]), float(row["upper"])) == ("007", 8, 12)

    choose_file(box(page, "A file of labels"), bounds([5] * 200, first=100).replace("id,y,", "id,assay,"))
    box(page, "The truth").fill("assay")
    press(page, "Observe")
    expect(card(page, "Add labels")).to_contain_text("200 labels taken.")
    in_use = page.get_by_role("region", name="In use")
    expect(in_use).to_contain_text("Drift alarmraised")
    expect(in_use.locator("svg")).to_be_visible()
    assert downloaded(page, "Export as JSON").startswith(b"{")
    press(page, "Delete")
    press(page, "Delete it")
    expect(page.locator("h1")).to_have_text("Predictions")
    checked(server.http.get(f"/v1/conformal/{name}-conformal"), 404)
