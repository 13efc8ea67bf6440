"""The schema is fit to be read, and to generate clients from."""

import http.client
import re
from contextlib import closing

import pytest

from tests.api.calls import checked

PROBLEM = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}


@pytest.fixture(scope="module")
def schema(server):
    return server.http.get("/openapi.json").json()


@pytest.fixture(scope="module")
def operations(schema):
    return {f"{verb} {path}": each for path, verbs in schema["paths"].items() for verb, each in verbs.items()}


def has_example(schema, node):
    """Whether a body, a parameter or a schema shows an example, itself or through the one type that it stands for."""
    if node.get("example") or node.get("examples"):
        return True
    if "$ref" in node:
        return has_example(schema, schema["components"]["schemas"][node["$ref"].rpartition("/")[2]])
    return any(has_example(schema, each) for each in node.get("anyOf", [node["schema"]] if "schema" in node else []))


def test_every_operation_has_a_summary_and_an_id_of_its_own(operations):
    ids = [operation["operationId"] for operation in operations.values()]
    assert len(set(ids)) == len(ids)
    # FastAPI makes up a missing summary from the function's name.
    made_up = [
        name for name, each in operations.items() if each["summary"] == each["operationId"].replace("_", " ").title()
    ]
    assert made_up == []


def test_every_body_and_path_parameter_has_an_example(schema, operations):
    bare = []
    for name, operation in operations.items():
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        inputs = [each for each in operation.get("parameters", []) if each["in"] == "path"] + [body] * bool(body)
        bare += [name for each in inputs if not has_example(schema, each)]
    assert bare == []


def test_every_reply_is_typed_and_every_error_is_a_problem(operations):
    for name, operation in operations.items():
        for status, reply in operation["responses"].items():
            if status > "400":  # A 400 comes from the HTTP server, as text.
                assert reply["content"] == PROBLEM, (name, status)
            elif status != "204":
                assert all(each["schema"] for each in reply["content"].values()), (name, status)


def test_every_post_or_patch_that_changes_state_takes_an_idempotency_key(operations):
    reading = ("/predict", "/apply", "/evaluate", "/acquisition", "/bootstrap", "/preview", ":propose")
    for name, operation in operations.items():
        if name.startswith(("post", "patch")) and not name.endswith(reading):
            assert "Idempotency-Key" in [each["name"] for each in operation["parameters"]], name


def test_an_overlong_url_gets_the_documented_reply(server, operations):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    with closing(connection):
        connection.request("GET", "/v1/experiments?cursor=" + "0" * 2**16)
        reply = connection.getresponse()
    documented = operations["get /v1/experiments"]["responses"][str(reply.status)]["content"]
    assert (reply.status, list(documented)) == (400, [reply.headers.get_content_type()])


def test_a_refused_method_is_answered_with_all_that_the_path_takes(server, schema):
    paths = {path: {verb.upper() for verb in verbs} for path, verbs in schema["paths"].items()}
    for path, methods in (paths | {"/": {"GET"}, "/static/main.js": {"GET"}}).items():
        reply = server.http.request("TRACE", re.sub(r"{\w+}", "0", path))
        checked(reply, 405)
        assert set(reply.headers["allow"].split(", ")) == methods | ({"HEAD"} if "GET" in methods else set()), path


@pytest.mark.parametrize(
    "path", ["/healthz", "/", "/static/main.js", "/openapi.json", "/v1/experiments/absent", "/v1/experiments/-"]
)
def test_head_is_get_without_the_body(server, path):
    get, head, after = server.http.get(path), server.http.head(path), server.http.get(path)
    assert (head.status_code, head.content, after.content) == (get.status_code, b"", get.content)
    assert all(head.headers[name] == get.headers[name] for name in ("content-type", "content-length"))
