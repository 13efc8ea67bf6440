"""Following an experiment: the table, the workers, and a network that comes and goes."""

from playwright.sync_api import expect

from tests.api.calls import Calls, checked
from tests.dashboard.browsing import box, open_tab, press, visit


def test_the_table_keeps_its_filter_marks_the_front_and_outlasts_a_cut(page, server):
    page.refusals = [0]
    narrow = {"name": "x", "type": "float", "low": 1000, "high": 1001}
    lot = {"name": "lot", "type": "categorical", "values": ["A", "B"]}
    calls = Calls(server, [narrow, lot], objectives=[{"name": "loss"}, {"name": "cost"}])

    def add(x, loss, cost):
        told = {"parameters": {"x": x, "lot": "A"}, "values": {"loss": loss, "cost": cost}}
        calls.post("/observations", observations=[told])

    for row in [(1000.3, 1, 9), (1000.5, 2, 3), (1000.6, 3, 4), (1000.9, 4, 1)]:
        add(*row)
    visit(page, server.url, f"experiments/{calls.name}/trials")
    ids = page.locator("tbody td:first-child")
    expect(page.locator("tr.front td:first-child")).to_have_text(["3", "1", "0"])
    expect(page.locator("tbody tr").last).to_contain_text("1000.3")
    box(page, "Filter").fill("cost > 50")
    expect(page.locator(".empty")).to_contain_text("cost runs from 1 to 9")
    box(page, "Filter").fill("cost > 3.5 or loss = 2")
    expect(ids).to_have_text(["2", "1", "0"])
    open_tab(page, "Definition")

    page.route("**/dashboard/**", lambda route: route.abort())
    page.go_back()
    expect(page.locator("#offline")).to_contain_text("Not up to date.")
    add(1000.1, 5, 5)
    page.unroute("**/dashboard/**")
    expect(ids).to_have_text(["4", "2", "1", "0"])
    expect(page.locator("#offline")).to_be_hidden()

    page.context.set_offline(True)
    page.get_by_role("link", name="Ask and tell").click()  # Its module has yet to be fetched.
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("No trial is running.")).to_be_visible()

    page.set_viewport_size({"width": 1280, "height": 300})  # So that no chart is drawn.
    open_tab(page, "Overview")
    page.get_by_text("What the model recommends").press("Enter")
    box(page, "lot").select_option(label="B")
    press(page, "Recommend")
    expect(page.locator(".recipe")).to_contain_text("lotB")


def test_workers_are_active_between_trials_and_without_names(server):
    calls = Calls(server, acquisition={"kind": "random"})

    def workers():
        return checked(server.http.get(f"/dashboard/experiments/{calls.name}"))["workers"]

    calls.observe([{"x": 0, "y": 0}])
    assert workers() == 0
    for name in "aab":
        calls.tell(calls.one(worker=name), 1)
    assert workers() == 2
    calls.ask(count=3)
    calls.one(worker="a")
    assert workers() == 3
