import json

from benchmarks.load.deployment import metric
from tests.api.calls import Calls
from tests.servers import wait_until


def logged(server, request_id):
    """The request's line is written just after its reply."""
    lines = wait_until(lambda: [line for line in server.log.read_text().splitlines() if request_id in line])
    return [json.loads(line) for line in lines]


def test_a_request_is_logged_as_json_under_the_id_in_its_reply(server, name):
    reply = server.http.get(f"/v1/experiments/{name}")
    (line,) = logged(server, reply.headers["x-request-id"])
    assert line.items() >= {"event": "request", "path": f"/v1/experiments/{name}", "status": 404}.items()


def test_a_callers_request_id_is_kept_unless_it_is_odd(server, name):
    assert server.http.get("/v1/experiments", headers={"X-Request-Id": name}).headers["x-request-id"] == name
    assert logged(server, name)[0]["request_id"] == name
    assert server.http.get("/healthz", headers={"X-Request-Id": 'a" b'}).headers["x-request-id"].isalnum()


def test_metrics_count_requests_trials_and_jobs_under_no_users_text(server):
    def counted():
        return [
            metric(server, "nextpoint_requests_total", route="/v1/experiments/{name}/ask", status="200"),
            metric(server, "nextpoint_trials_asked_total", source="initial"),
            metric(server, "nextpoint_job_seconds_count"),
        ]

    before = counted()
    experiment = Calls(server)
    experiment.ask(count=3)
    asks, trials, jobs = (now - then for now, then in zip(counted(), before, strict=True))
    assert (asks, trials) == (1, 3)
    assert jobs >= 1
    server.http.get(f"/{experiment.name}")
    assert experiment.name not in server.http.get("/metrics").text
