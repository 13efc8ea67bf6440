"""The README's snippets run as printed, and every link in the manual leads somewhere."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from nextpoint.settings import Settings
from tests.api.calls import Calls, bowl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_worker_finds_the_optimum(server):
    (worker,) = snippets("README.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", worker], env=os.environ | {"NEXTPOINT_URL": server.url})
    assert ast.literal_eval(printed.decode()) == pytest.approx({"x": 2, "y": -1}, abs=0.2)


def test_the_curl_commands_work(server):
    (commands,) = [each for each in snippets("README.md", "sh") if each.startswith("curl")]
    for command in commands.replace("localhost:8000", f"localhost:{server.port}").splitlines():
        reply = json.loads(subprocess.check_output(["sh", "-c", f"{command} --silent --fail-with-body"]))
    assert reply["observed"]["values"] == {"value": 0.31}


def test_the_definition_in_the_tuning_page_is_accepted(server, name):
    (definition,) = snippets("docs/tuning.md", "json")
    assert server.http.post("/v1/experiments", json=json.loads(definition) | {"name": name}).status_code == 201


def test_the_first_trial_of_the_tuning_page_is_at_its_guess(server, name):
    (text,) = snippets("docs/tuning.md", "yaml")
    assert server.http.post("/v1/experiments", json=YAML(typ="safe").load(text) | {"name": name}).status_code == 201
    (trial,) = server.http.post(f"/v1/experiments/{name}/ask", json={}).json()["trials"]
    assert trial["parameters"]["lr"] == 0.001


def test_the_curl_commands_of_the_serving_page_work(server, name):
    rows = {"classes": ["cat", "dog"], "labels": ["cat", "dog"] * 10, "probabilities": [[0.7, 0.3], [0.4, 0.6]] * 10}
    assert server.http.put(f"/v1/predictions/{name}", json=rows).status_code == 201
    (commands,) = [each for each in snippets("docs/serving.md", "sh") if "curl" in each]
    commands = commands.replace(":8000", f":{server.port}").replace("pets", name).replace("validation", name)
    subprocess.run(["sh", "-ec", commands.replace("curl", "curl --silent --fail-with-body")], check=True)
    assert server.http.get(f"/v1/conformal/{name}/coverage").json()["rows"] == 1


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]*\.md)", (ROOT / "README.md").read_text()))
    assert linked == {str(page.relative_to(ROOT)) for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `NEXTPOINT_(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_the_loaded_model_suggests_two_points(server, name):
    Calls(server, name=name).observe([{"x": x, "y": y} for x in (-2, 0, 2) for y in (-2, 0, 2)])
    (script,) = snippets("docs/extending.md", "python")
    script = script.replace('"quickstart"', repr(name)).replace("Client()", f"Client({server.url!r})")
    exec(script, {"print": (printed := []).append})
    assert min(map(bowl, printed[0])) < 0.1
    assert printed[1][:, 0].tolist() == pytest.approx(list(map(bowl, printed[0])), abs=0.5)


@pytest.mark.parametrize("page", ["combinations", "objectives", "quadrature", "cli"])
def test_the_definition_file_is_accepted(server, name, page):
    (text,) = snippets(f"docs/{page}.md", "yaml")
    assert server.http.post("/v1/experiments", json=YAML(typ="safe").load(text) | {"name": name}).status_code == 201
