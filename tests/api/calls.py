"""Short ways to call one experiment's routes."""

import uuid

X = {"name": "x", "type": "float", "low": -2, "high": 2}
Y = {"name": "y", "type": "float", "low": -2, "high": 2}
GRID = [{"name": name, "type": "int", "low": 1, "high": 3} for name in "ab"]


def bowl(point):
    return (point["x"] - 0.5) ** 2 + (point["y"] + 1) ** 2


def checked(response, status=200):
    assert response.status_code == status, response.text
    if status >= 400:
        assert response.headers["content-type"] == "application/problem+json"
    return response.json() if response.content else None


class Calls:
    """Creates an experiment. Each method checks the reply's status, and returns its JSON."""

    def __init__(self, server, parameters=(X, Y), **fields):
        self.http = server.http
        self.definition = {"name": f"t{uuid.uuid4().hex[:12]}", "parameters": list(parameters), "seed": 0} | fields
        self.name = self.definition["name"]
        self.path = f"/v1/experiments/{self.name}"
        self.created = checked(self.http.post("/v1/experiments", json=self.definition), 201)

    def get(self, route="", status=200, **query):
        return checked(self.http.get(self.path + route, params=query), status)

    def post(self, route, status=200, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return checked(self.http.post(self.path + route, json=body, headers=headers), status)

    def patch(self, route="", status=200, **body):
        return checked(self.http.patch(self.path + route, json=body), status)

    def ask(self, **body):
        # A busy test machine may take a while to start a compute process.
        return self.post("/ask", **({"wait": 100} | body))

    def one(self, **body):
        (trial,) = self.ask(**body)["trials"]
        return trial

    def tell(self, trial, value=None, status=200, **body):
        return self.post(f"/trials/{trial['id']}/tell", status, **(body if value is None else body | {"value": value}))

    def observe(self, points, function=bowl):
        observations = [{"parameters": point, "value": function(point)} for point in points]
        return self.post("/observations", observations=observations)["trials"]

    def run(self, count, function=bowl):
        told = []
        for _ in range(count):
            trial = self.one()
            told.append(self.tell(trial, function(trial["parameters"])))
        return told

    def trials(self, **query):
        return self.get("/trials", limit=1000, **query)["trials"]

    def counts(self):
        return {state: count for state, count in self.get()["counts"].items() if count}
