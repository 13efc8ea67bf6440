"""Command lines that would otherwise do something else than was meant, without a word."""

from pathlib import Path

import pytest

from tests.api.calls import X


@pytest.fixture(autouse=True)
def no_named_database(monkeypatch):
    monkeypatch.delenv("NEXTPOINT_DATABASE", raising=False)


@pytest.mark.parametrize(
    "words", [["create", "w"], ["list"], ["revoke", "w"], ["list", "--database", "sqlite:///a.db"]]
)
def test_a_token_command_in_the_wrong_folder_makes_no_database(nextpoint, words):
    ran = nextpoint("token", *words, code=1)
    assert f"no nextpoint database at {Path.cwd()}" in ran.err and not ran.out
    assert not list(Path().iterdir())


@pytest.mark.parametrize("words", [["my admin"], ["a", "--scope", "x,y"], ["a", "--scope", "x", "--experiment", "y"]])
def test_a_refused_first_token_makes_no_database(nextpoint, words):
    assert not nextpoint("token", "create", *words, "--role", "admin", code=1).out
    assert not list(Path().iterdir())


@pytest.mark.parametrize("words", [["--role", "admin"], ["--database", "sqlite:///nextpoint.db"]])
def test_a_first_token_says_that_its_database_is_new(nextpoint, words):
    first = nextpoint("token", "create", "first", *words)
    assert first.out.startswith("np_") and f"new database at {Path.cwd()}/nextpoint.db" in first.err
    assert nextpoint("token", "create", "second", "--experiment", "a").err == ""
    twice = nextpoint("token", "create", "third", "--experiment", "a", "--experiment", "b", code=1)
    assert "one experiment" in twice.err
    tokens = nextpoint("token", "list", "--json").json["tokens"]
    assert [(token["name"], token["experiment"]) for token in tokens] == [("first", None), ("second", "a")]


def test_a_repeated_option_is_pointed_out_unless_it_takes_several(nextpoint, create, name):
    create(X)
    assert "--state takes one value" in nextpoint("trials", name, "--state", "failed", "--state=running").err
    assert "--url takes one value" in nextpoint("conformal", "list", "--url", "a", "--url", "b", "--help").err
    assert nextpoint("ask", name, "--wait", 0, "--metadata", "a=1", "--metadata", "b=2", "--json", "--json").err == ""
    command = ["--", "sh", "-c", "echo 1 {x}; echo 1", "--wait", "1", "--wait", "2"]
    assert "warning" not in nextpoint("run", name, "--trials", 1, "--wait", 0, *command).err


def test_a_list_filters_by_tag(nextpoint, create, name):
    create(X)
    assert "vision, big" in nextpoint("edit", name, f"tags=[vision, big, {name}]").out
    header, row = nextpoint("list", "--tag", name, "--tag", "big").out.splitlines()
    assert header.endswith("tags") and row.startswith(name) and "vision, big" in row
