"""Tokens, roles, and what pages of other sites may do."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from nextpoint.service import access
from nextpoint.store.database import Database
from nextpoint.store.migrate import migrate
from tests.api.calls import X, checked
from tests.dashboard.browsing import open_tab, press, visit
from tests.servers import Server

TOKENS = {
    "admin": ("admin", None),
    "read": ("read", None),
    "held": ("worker", "mine"),
    "revoked": ("read", None),
    "runner": ("runner", None, ["mi*"]),
    "team": ("admin", None, ["shared", "mi*"]),
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    url = f"sqlite:///{folder}/nextpoint.db"
    with closing(Database(url)) as database:
        migrate(database)
        with database.write() as tx:
            tokens = {name: access.create_token(tx, name, *rights) for name, rights in TOKENS.items()}
    with Server(url, folder, require_token=True, compute_processes=1) as server:
        server.tokens = tokens
        yield server


def bearer(server, name):
    return {"Authorization": f"Bearer {server.tokens[name]}"}


@pytest.fixture
def experiments(guarded):
    admin = bearer(guarded, "admin")
    for name in ("mine", "theirs"):
        checked(guarded.http.post("/v1/experiments", json={"name": name, "parameters": [X]}, headers=admin), 201)
    yield
    for name in ("mine", "theirs"):
        guarded.http.delete(f"/v1/experiments/{name}", headers=admin)


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")


def test_signing_in_to_an_empty_server_shows_how_to_begin(page, guarded):
    visit(page, guarded.url)
    expect(page.get_by_label("Token")).to_be_focused()
    sign_in(page, "np_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or has been revoked")
    sign_in(page, f" {guarded.tokens['admin']} ")
    expect(page.locator("pre")).to_contain_text(f'Client("{guarded.url}")')
    page.reload()
    expect(page.get_by_role("link", name="New experiment")).to_be_visible()
    assert page.context.cookies() == [] and page.evaluate("localStorage.length") == 0
    press(page, "Sign out")
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_each_role_is_offered_what_it_may_do(page, guarded, experiments):
    visit(page, guarded.url, "experiments/mine/settings")
    sign_in(page, guarded.tokens["read"])
    tabs = page.get_by_role("navigation", name="Experiment").get_by_role("link")
    expect(tabs).to_have_text(["Overview", "Trials", "Why this point", "Definition"])
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    visit(page, guarded.url, "predictions")
    expect(page.get_by_text("Nothing has been uploaded yet.")).to_be_visible()
    expect(page.locator(".drop")).to_have_count(0)

    press(page, "Sign out")
    visit(page, guarded.url)
    sign_in(page, guarded.tokens["held"])
    expect(page.locator("td.name a")).to_have_text(["mine"])
    page.get_by_role("link", name="mine").click()
    open_tab(page, "Ask and tell")
    expect(page.get_by_role("button", name="Ask", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="Predictions")).to_have_count(0)


def test_a_team_is_offered_its_own_things_and_names(page, guarded, experiments):
    visit(page, guarded.url)
    sign_in(page, guarded.tokens["runner"])
    expect(page.locator("td.name a")).to_have_text(["mine"])
    expect(page.locator("#visitor .badge")).to_have_text("runner: mi*")
    visit(page, guarded.url, "experiments/mine/run")
    expect(page.get_by_role("button", name="Ask", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Import")).to_have_count(0)

    press(page, "Sign out")
    sign_in(page, guarded.tokens["team"])
    open_tab(page, "Definition")
    page.get_by_label("Most trials").fill("9")
    with page.expect_response("**/v1/experiments/mine") as saved:
        press(page, "Save")
    assert saved.value.json()["max_trials"] == 9
    page.get_by_role("link", name="Predictions").click()
    table = {"name": "rows.csv", "mimeType": "text/csv", "buffer": b"y,mean\n1,2\n3,3\n"}
    page.locator(".drop input").set_input_files(table)
    expect(page.locator("[role=status] .good")).to_have_text("Reads as 2 rows: regression.")
    expect(page.get_by_label("Name", exact=True)).to_have_value("mirows")


def test_a_revoked_token_signs_an_open_page_out(page, guarded):
    page.refusals = [401]
    visit(page, guarded.url)
    page.get_by_label("Stay signed in").check()
    sign_in(page, guarded.tokens["revoked"])
    expect(page.locator("h1")).to_have_text("Experiments")
    with closing(Database(guarded.database)) as database, database.write() as tx:
        access.revoke_token(tx, "revoked")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize("route", ["", "/trials", "/charts/progress"])
def test_the_dashboards_own_reads_need_a_token_that_reaches_the_experiment(guarded, route):
    path = f"/dashboard/experiments/theirs{route}"
    checked(guarded.http.get(path), 401)
    checked(guarded.http.get(path, headers=bearer(guarded, "held")), 403)
    checked(guarded.http.get(path, headers=bearer(guarded, "read")), 404)


def test_a_form_on_another_site_changes_nothing(browser, server, name):
    """The shared server asks for no token, so only the check of the origin stands in the way."""
    body = f'{{"name": "{name}", "parameters": [{{"type": "int", "low": 0, "high": 1, "name": "'
    form = f"<form method=post enctype=text/plain action='{server.url}/v1/experiments'>"
    form += f"<input name='{body}' value='\"}}]}}'><button>Go</button></form>"
    with browser.new_page() as page:
        page.set_content(form)
        with page.expect_response("**/v1/experiments") as sent:
            press(page, "Go")
        assert sent.value.status == 403
        content = sent.value.request.post_data
    checked(server.http.get(f"/v1/experiments/{name}"), 404)
    checked(server.http.post("/v1/experiments", content=content), 201)


@pytest.mark.parametrize("path", ["/", "/docs", "/static/index.html"])
def test_pages_allow_no_inline_code_other_host_or_framing(server, path):
    policy = dict(rule.split(" ", 1) for rule in server.http.get(path).headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"


def test_the_charting_library_is_sent_once(server):
    first = server.http.get("/static/vega.js", headers={"Accept-Encoding": "identity"})
    assert "vegaEmbed" in first.text and first.content == server.http.get("/static/vega.js").content
    assert server.http.get("/static/vega.js", headers={"If-None-Match": first.headers["etag"]}).status_code == 304
