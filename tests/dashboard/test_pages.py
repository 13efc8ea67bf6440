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
    assert_no_markup,
    card,
    downloaded,
    expect_charts,
    open_tab,
    press,
    settle,
    visit,
)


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
    expect(page.locator(".tiles")).to_contain_text("Active workers21 running")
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
    heat, flour = card(page, "Parameters").locator(".entry").all()
    for label, text in {"Name": "heat", "From": "250", "To": "150", "Step": "5"}.items():
        heat.get_by_label(label, exact=True).fill(text)
    flour.get_by_label("Name").fill("flour")
    flour.get_by_label("Type").select_option("categorical")
    flour.get_by_label("Values").fill("rye, wheat ,spelt")
    card(page, "Objectives").get_by_label("Name").fill("taste")
    card(page, "Objectives").get_by_label("Direction").select_option("maximize")
    press(page, "Create the experiment")
    expect(page.get_by_role("alert")).to_contain_text("Parameter 1: low (250) is above high (150) for 'heat'")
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
    expect(first).to_contain_text("Trial 0 is completed.")
    second.get_by_text("Standard errors, or").click()
    second.get_by_label("Standard error of taste").fill("0.5")
    second.get_by_role("textbox", name="heat").fill("295")
    press(second, "Tell")
    expect(second).to_contain_text("Trial 1 is completed.")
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


def test_the_api_docs_need_no_other_host(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator(".info")).to_contain_text("Ask for a trial")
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
