"""Tags label experiments, and change nothing else."""

import pytest

from nextpoint import Client
from tests.api.calls import Calls, X, checked


def test_a_list_holds_those_with_every_tag(each_server, name):
    odd = 'é "100%" _'
    both, one = Calls(each_server, tags=[name, odd]), Calls(each_server, tags=[name])
    Calls(each_server, [X | {"name": name}], tags=[name + "s"])
    client = Client(each_server.url)

    def listed(*tags):
        return {status.name for status in client.experiments(tags)}

    assert listed(name) == {both.name, one.name}
    assert listed(odd, name) == {both.name}
    assert not listed(name.upper()) and not listed("%")
    page = checked(each_server.http.get("/v1/experiments", params={"tag": name, "limit": 1}))
    assert [each["name"] for each in page["experiments"]] == [min(both.name, one.name)] and page["next"]

    assert one.patch(tags=[odd])["tags"] == [odd]
    assert listed(name) == {both.name}
    copy = client.import_experiment(client.experiment(one.name).export(), name)
    assert copy.status().tags == [odd]


def test_new_tags_turn_no_worker_away(server):
    calls = Calls(server, tags=["old"])
    calls.patch(tags=["new"])
    assert checked(server.http.post("/v1/experiments", json=calls.definition))["tags"] == ["new"]
    assert calls.patch(max_trials=5, tags=[])["tags"] == []


@pytest.mark.parametrize("tags", ["vision", [""], ["a", "a"], ["a\0"], [str(number) for number in range(65)], None])
def test_bad_tags_are_refused(server, tags):
    assert "tags" in Calls(server).patch(status=422, tags=tags)["detail"]


def test_a_tag_that_cannot_be_stored_is_refused_in_a_query(each_server):
    checked(each_server.http.get("/v1/experiments", params={"tag": "a\0"}), 422)
