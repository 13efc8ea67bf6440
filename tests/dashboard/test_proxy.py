"""Under a path of a real reverse proxy."""

import httpx
import pytest
from playwright.sync_api import expect

from nextpoint import Client
from tests.api.calls import X, checked
from tests.dashboard.browsing import press, settle
from tests.servers import Server, nginx

PREFIX = "/tools/bo"


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("behind")
    with Server(f"sqlite:///{folder}/nextpoint.db", folder, root_path=PREFIX, reserve=0) as server:
        yield server


@pytest.fixture(params=["/", ""], ids=["stripped", "kept"])
def url(request, behind, tmp_path):
    """A slash after the address makes nginx strip the prefix."""
    passing = f"proxy_pass {behind.url}{request.param}; proxy_set_header Host $http_host;"
    with nginx(tmp_path, f"location {PREFIX}/ {{ {passing} }} location / {{ return 418; }}") as proxy:
        yield proxy + PREFIX


@pytest.mark.parametrize("url", ["/"], indirect=True, ids=["stripped"])
def test_the_client_the_dashboard_and_the_api_docs_stay_under_the_prefix(url, page, name):
    with Client(url) as client:
        experiment = client.create_experiment(name, [X])
        page.goto(f"{url}#/experiments/{name}/settings")
        settle(page)
        press(page, "Pause")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        assert experiment.status().paused

    page.get_by_role("link", name="API", exact=True).click()
    page.locator(".opblock-summary-path[data-path='/healthz']").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
    expect(page.locator(".request-url")).to_contain_text(f"{url}/healthz")


def test_files_redirects_and_errors_keep_the_prefix(url):
    with httpx.Client(base_url=url, trust_env=False) as http:
        assert [http.get(path).status_code for path in ("/", "/static/main.js", "/dashboard/visitor")] == [200] * 3
        assert http.get("/v1/experiments/").headers["location"] == f"{url}/v1/experiments"
        assert checked(http.get("/v2"), 404)["detail"] == f"There is no route {PREFIX}/v2; {PREFIX}/docs lists them."
        assert http.put("/v1/experiments").headers["allow"] == "GET, HEAD, POST"


def test_probes_need_no_prefix_and_the_bare_prefix_leads_to_the_dashboard(behind):
    checked(behind.http.get("/readyz"))
    assert behind.http.get(PREFIX).headers["location"] == f"{behind.url}{PREFIX}/"
