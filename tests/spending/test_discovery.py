"""`related: "auto"` through a real server."""

import httpx
import pytest

from nextpoint import Client
from tests.access.rights import bearer, new_token
from tests.api.calls import Calls, X, checked


class Team:
    """Experiments whose parameters no other test has."""

    def __init__(self, server, name):
        self.server, self.name, self.a, self.b = server, name, f'{name} "100%" é', f"{name}_b"
        self.parameters = [X | {"name": self.a}, X | {"name": self.b}]
        self.points = [{self.a: a, self.b: b} for a in (-2, -0.7, 0.6, 2) for b in (-2, -0.9, 0.5, 2)]

    def bowl(self, point):
        return (point[self.a] - 0.5) ** 2 + (point[self.b] + 1) ** 2

    def finished(self, suffix, function=None):
        calls = Calls(self.server, self.parameters, name=f"{self.name}-{suffix}")
        calls.observe(self.points, function or self.bowl)
        return calls

    def http(self, label, *rights):
        headers = bearer(new_token(self.server, f"{self.name}-{label}", "admin", *rights))
        return httpx.Client(base_url=self.server.url, headers=headers, timeout=120)


def test_it_finds_what_is_comparable_also_later_and_forgets_what_is_deleted(each_server, name):
    team = Team(each_server, name)
    like, unlike = team.finished("like"), team.finished("unlike", lambda point: -team.bowl(point))
    words = Calls(each_server, [{"name": team.a, "type": "categorical", "values": list("pqr")}])
    words.observe([{team.a: each} for each in "pqr"], lambda point: ord(point[team.a]))
    Calls(each_server, team.parameters, integral={})
    own = Calls(each_server, team.parameters, related="auto")
    assert own.created["related"] == "auto"
    first = own.one()
    assert team.bowl(first["parameters"]) < 3
    own.tell(first, state="abandoned")
    own.observe(team.points[::3], team.bowl)
    model = Client(each_server.url).experiment(own.name).model()
    assert model.related.keys() == model.related_weights.keys() == {like.name, unlike.name}
    assert model.related_weights[like.name] > 0.8 > 0.1 > model.related_weights[unlike.name]

    partly = Calls(each_server, [team.parameters[1], X])
    partly.observe([{team.b: b, "x": b / 2} for b in (-2, -1, 0, 1, 2)], lambda point: (point[team.b] + 1) ** 2)
    checked(each_server.http.delete(like.path), 204)
    assert own.get("/model")["related"].keys() == {unlike.name, partly.name}
    own.patch(related=[])
    assert own.get("/model")["related"] == {}


def test_it_looks_only_where_its_sender_may_read_and_shows_a_reader_no_more(server, name):
    team = Team(server, name)
    ours, theirs = team.finished("our-old").name, team.finished("secret").name
    own = Calls(server, team.parameters, name=f"{name}-our-new")
    own.observe(team.points[::3], team.bowl)
    with team.http("scoped", None, [f"{name}-our-*"]) as scoped, team.http("held", own.name) as held:

        def used_after(http, **edit):
            checked(http.patch(own.path, json=edit))
            return own.get("/model")["related"].keys()

        assert used_after(held, related="auto") == set()
        assert used_after(scoped, related="auto") == {ours}
        assert ours in str(checked(scoped.get(f"{own.path}/model/state")))
        assert used_after(server.http, related="auto") == {ours, theirs}
        assert checked(scoped.get(f"{own.path}/model"))["related_weights"].keys() == {ours}
        for route, status in {"/model": 200, "/export": 200, "/model/state": 403}.items():
            assert theirs not in str(checked(scoped.get(own.path + route), status))
        assert used_after(scoped, max_trials=50) == {ours, theirs}
        # New parameters could fish for the best points of any experiment.
        assert used_after(scoped, parameters=[team.parameters[0] | {"high": 3}, team.parameters[1]]) == {ours}


@pytest.mark.parametrize(("sent", "pointer"), [("all", "/related"), (["a b"], "/related/0"), (3, "/related")])
def test_anything_but_names_or_auto_is_refused(server, name, sent, pointer):
    problem = checked(server.http.post("/v1/experiments", json={"name": name, "parameters": [X], "related": sent}), 422)
    assert [error["pointer"] for error in problem["errors"]] == [pointer]
