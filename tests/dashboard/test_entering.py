"""Results and definitions that are typed in: none is lost, none counts twice, and none undoes another person's."""

from playwright.sync_api import expect

from tests.api.calls import Calls, X, checked
from tests.dashboard.browsing import box, card, choose_file, downloaded, open_tab, press, question, type_in, visit

RANDOM = {"acquisition": {"kind": "random"}}
GOALS = [{"name": "yield", "direction": "maximize", "low": 0, "high": 100}, {"name": "purity"}]


def states(calls):
    return [trial["state"] for trial in calls.trials()]


def test_each_intent_has_one_effect_and_nothing_typed_is_lost(page, server):
    page.refusals = [0, 422]
    calls = Calls(server, [X], objectives=GOALS, **RANDOM)
    calls.ask(count=5)
    visit(page, server.url, f"experiments/{calls.name}/run")
    cards = [card(page, f"Trial {id}") for id in range(5)]
    for id, each in enumerate(cards):
        type_in(each, **{"yield": f"1{id}"})

    cards[0].get_by_role("button", name="It failed").dblclick(delay=50)
    expect(cards[0]).to_contain_text("Trial 0 is failed.")
    assert states(calls) == ["failed", *["running"] * 4]
    assert calls.get("/trials/0")["metadata"] == {"typed before it failed": {"yield": "10"}}
    press(cards[0], "Undo")
    expect(box(cards[0], "yield")).to_be_enabled()

    type_in(cards[1], purity="<5", Cost="2")
    type_in(cards[2], **{"yield": "850"})
    calls.tell({"id": 3}, state="failed")
    page.reload()
    expect(cards[3]).to_contain_text("Trial 3 is no longer running")
    expect(box(cards[3], "yield")).to_have_value("13")
    press(page, "Tell all that are filled in")
    expect(page.locator("main")).to_contain_text("3 of 4 were saved.")
    expect(cards[2].get_by_role("alert")).to_contain_text("yield: ")
    expect(box(cards[2], "yield")).to_have_attribute("aria-invalid", "true")
    first, second = calls.trials()[:2]
    assert (first["values"], first["unmeasured"], first["cost"]) == ({"yield": 10}, ["purity"], 0)
    assert (second["values"]["purity"], second["censored"], second["cost"]) == (5, {"purity": "below"}, 2)
    assert downloaded(page, "Download the plan").count(b"\n") == 2

    press(cards[0], "Open")
    box(question(page, "Trial 0"), "purity").first.fill("7")
    press(page, "Fill in")
    expect(question(page, "Trial 0")).to_contain_text("purity7")
    page.keyboard.press("Escape")

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    own = card(page, "Add a result of your own")
    type_in(own, x="1", purity="3")
    page.route("**/observations", lose_the_reply, times=1)
    press(own, "Add the result")
    expect(own).to_contain_text("This may not have been saved.")
    page.reload()
    press(own, "Add the result")
    expect(own).to_contain_text("Stored as trial 5.")
    assert len(calls.trials()) == 6

    type_in(own, x="9", purity="3")
    press(own, "Add the result")
    expect(question(page, "Keep settings outside")).not_to_contain_text("outside=keep")
    press(page, "Keep them")
    expect(own).to_contain_text("Stored as trial 6.")
    assert calls.get("/trials/6")["parameters"] == {"x": 9}

    choose_file(box(page, "A CSV, Excel or Parquet file"), "x,yield,purity\n0,1,1\n0.5,much,1\n")
    press(page, "Import")
    expect(card(page, "Import a table").get_by_role("alert")).to_contain_text("ow 3")


def test_a_form_opened_earlier_does_not_undo_another_persons_change(page, server):
    page.refusals = [409]
    calls = Calls(server, [X], max_cost=50, **RANDOM)
    calls.observe([{"x": 1}], lambda _: 1)
    visit(page, server.url, f"experiments/{calls.name}/trials")
    press(page, "Trial 0")
    page.get_by_text("Correct this result").click()
    calls.patch("/trials/0", state="discarded")
    type_in(question(page, "Trial 0"), value="2")
    press(page, "Save")
    expect(question(page, "Someone else")).to_contain_text("State: was completed, is now discarded")
    press(page, "Cancel")
    assert states(calls) == ["discarded"]
    page.keyboard.press("Escape")
    press(page, "Trial 0")
    press(page, "Undo: it is not discarded")
    expect(question(page, "Trial 0").locator(".badge")).to_have_text("completed")
    page.keyboard.press("Escape")

    calls.one()
    open_tab(page, "Ask and tell")
    type_in(card(page, "Trial 1"), value="3")
    press(page, "Tell")
    expect(card(page, "Trial 1")).to_contain_text("Cost: the search weighs costs")

    open_tab(page, "Definition")
    calls.patch(max_cost=70)
    type_in(page, Most_trials="9")
    press(page, "Save")
    expect(card(page, "Budget")).to_contain_text("Saved.")
    assert (calls.get()["max_trials"], calls.get()["max_cost"]) == (9, 70)

    page.get_by_role("link", name="Change the definition").click()
    type_in(page, To="5")
    calls.patch(parameters=[X | {"low": -3}], tags=["theirs"])
    press(page, "Save the changes")
    expect(question(page, "Someone else")).to_contain_text("Parameters: x low was -2, is now -3")
    assert calls.get()["parameters"][0]["high"] == 2
    press(page, "Save mine over it")
    expect(card(page, "Parameters")).to_contain_text("-2 to 5")
    assert calls.get()["tags"] == ["theirs"]


def test_a_laboratorys_definition_needs_no_json_and_opens_no_other_experiment(page, server, name):
    page.refusals = [409, 422]
    taken = Calls(server, [X], **RANDOM)
    visit(page, server.url, "new")
    parameters = card(page, "Parameters").locator(".needed > .rows > .entry")
    type_in(card(page, "Name and budget"), Name=taken.name, Tags="lab, a/b")
    type_in(parameters.nth(0), Name="x", From="-2", To="2")
    press(page, "Create the experiment")
    expect(page.get_by_role("alert")).to_contain_text(f"Name: there is already an experiment called {taken.name}.")

    for index, (label, values) in enumerate({"solvent": "1,4-dioxane, water", "lot": "007\n010"}.items(), 1):
        press(page, "Add parameter")
        box(parameters.nth(index), "Type").select_option("categorical")
        type_in(parameters.nth(index), Name=label, Values=values)
    parameters.nth(1).locator("summary").click()
    type_in(parameters.nth(1), Your_guess_at_the_best="oil")
    press(parameters.nth(1), "Add descriptor")
    box(page, "Descriptor").fill("polarity")
    box(page, "Its number for each value, in order").fill("2.2, 80")
    box(card(page, "Objectives"), "Direction").select_option("target")
    type_in(page, Target="7.4")
    for summary in ("Constraints", "Points to run first", "Methods"):
        page.get_by_text(summary, exact=True).click()
    press(page, "Limit a measured result")
    type_in(page, Metric="purity", Bound="0.9")
    press(page, "Forbid a combination")
    press(page, "And…")
    for index, (parameter, values) in enumerate({"solvent": "water", "lot": "007"}.items()):
        box(page, "Parameter").nth(index).fill(parameter)
        box(page, "Is one of").nth(index).fill(values)
    press(page, "Add start point")
    box(page, "Parameter").nth(2).fill("lot")
    type_in(page, Value="010")
    box(page, "Learn from").select_option("named")
    type_in(page, Their_names=taken.name)
    box(page, "Learn from").select_option("")
    type_in(card(page, "Name and budget"), Name=name)
    page.reload()
    press(page, "Create the experiment")
    expect(page.get_by_role("alert")).to_contain_text('Parameter 2: the guess "oil" is no value')
    parameters.nth(1).locator("summary").click()
    type_in(parameters.nth(1), Your_guess_at_the_best="1,4-dioxane")
    press(page, "Create the experiment")
    expect(page.locator("h1")).to_have_text(name)

    stored = checked(server.http.get(f"/v1/experiments/{name}"))
    _, solvent, lot = stored["parameters"]
    assert (solvent["values"], lot["values"]) == (["1,4-dioxane", "water"], ["007", "010"])
    assert (solvent["guess"], solvent["descriptors"]) == ("1,4-dioxane", {"polarity": [2.2, 80]})
    assert stored["outcome_constraints"] == [{"metric": "purity", "op": "<=", "bound": 0.9}]
    assert (stored["forbidden"], stored["start"]) == ([{"solvent": ["water"], "lot": ["007"]}], [{"lot": "010"}])
    assert (stored["objectives"][0]["target"], stored["tags"], stored["related"]) == (7.4, ["lab", "a/b"], [])

    page.get_by_text("Hold or share settings").click()
    page.get_by_role("checkbox", name="x").check()
    type_in(page, How_many="3")
    press(page, "Ask")
    expect(page.locator("main")).to_contain_text("3 new trials below.")
    asked = checked(server.http.get(f"/v1/experiments/{name}/trials"))["trials"]
    assert len({trial["parameters"]["x"] for trial in asked}) == 1

    visit(page, server.url, f"experiments/{name}/edit")
    box(page, "Values").last.fill("007, 010, 11")
    press(page, "Save the changes")
    expect(card(page, "Parameters")).to_contain_text("007, 010, 11")
    stored["parameters"][2]["values"].append("11")
    edited = checked(server.http.get(f"/v1/experiments/{name}"))
    assert all(edited[part] == stored[part] for part in ("parameters", "objectives", "forbidden", "start"))
    box(page, "For the parameter").select_option("lot")
    choose_file(box(page, "A table of candidates"), "lot,age\n007,1\n010,2\nnew,3\nold,9\n")
    press(page, "Upload")
    press(page, "Replace them")
    expect(card(page, "Parameters")).to_contain_text("007, 010, new, old")
    expect(page.get_by_role("dialog")).to_contain_text("lot has 4 choices, with 1 descriptor.")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="a/b").click()
    expect(page.locator("td.name > a:first-child")).to_have_text([name])


def test_an_experiment_begins_from_a_file(page, server, name):
    page.refusals = [422]
    visit(page, server.url, "new")
    page.get_by_text("Begin from past results").click()
    choose_file(box(page, "A table, or an export"), "heat,flour,taste\n1,rye,5\n2.5,oat,6\n4,rye,3\n", f"{name}.csv")
    expect(page.locator("[role=status] .bad")).to_contain_text("use “Add result column”")
    press(page, "Add result column")
    type_in(page, Column="taste")
    box(page, "Direction").first.select_option("maximize")
    expect(page.locator("[role=status]:has(table)")).to_contain_text("flour")
    press(page, "Create it from the file")
    expect(page.locator(".tiles")).to_contain_text("Best taste6trial 1")


TYPED = {
    "8, 16, 1e-3": [8, 16, 0.001],
    "N,N-DMF, 2,2,2-TFE": ["N,N-DMF", "2,2,2-TFE"],
    "salt, fine\nsalt, coarse\n": ["salt, fine", "salt, coarse"],
    "8,\n16,": [8, 16],
    '"a, b", "7", c': ["a, b", "7", "c"],
    "007, 100": ["007", "100"],
    "3.1, 3.10": ["3.1", "3.10"],
    "12345678901234567890, 1": ["12345678901234567890", "1"],
    "[1,2], [3, 4], null": [[1, 2], [3, 4], None],
    "8,16,32": "put a space after each comma",
}
SAID = {
    "/rows/3/yield: is no number; /parameters/0/low: is odd": "Row 3, yield: is no number; parameters 1, From: is odd",
    "needs `max_step`, or a `max_cost`": "needs “Last step”, or a “Most cost”",
    "/observations/0/parameters/low_heat: 9 is odd; /values/log: is odd": "low_heat: 9 is odd; log: is odd",
    "/parameters: is outside the space: it breaks a + b <= 1": "This point breaks the rule a + b <= 1",
    "the file's 'max_cost' and \"`a_b` id=\" need `low`": "the file's 'max_cost' and \"`a_b` id=\" need “From”",
    "To correct it on purpose, PATCH /v1/experiments/a.b/trials/3.": "To correct it, open the trial under Trials.",
}


def test_choices_digits_and_messages(page, server):
    visit(page, server.url, "new")

    def call(module, function, *arguments):
        script = """async ([module, name, values]) => {
            const called = (await import(new URL(`static/${module}.js`, location.href)))[name];
            try { return called(...values); } catch (error) { return error.message.slice(0, 28); }
        }"""
        return page.evaluate(script, [module, function, list(arguments)])

    assert {text: call("experiments/choices", "toValues", text) for text in TYPED} == TYPED
    assert {text: call("wording", "inPageWords", text) for text in SAID} == SAID
    narrow = {"low": 1000, "high": 1001}
    assert [call("format", "setting", each, 1000.312345) for each in (narrow, X | {"high": 2000})] == [
        "1000.312",
        "1000",
    ]
    assert call("format", "measured", {"loss": 0.5}, "loss", -76.4321234) == "-76.4321"
