"""Short ways to call the routes of uploads and fits."""

import io
import uuid

import numpy as np

from tests.api.calls import checked


def arrays(data):
    """Simulated predictions as a service would send them."""
    fields = {name: values.tolist() for name, values in data.arrays().items()}
    if "values" in fields:
        fields["probabilities"] = fields.pop("values")
    return fields


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def body(rows):
    return {"content": rows} if isinstance(rows, bytes | str) else {"json": rows}


class Routes:
    """Each method checks the reply's status, and returns its JSON."""

    def __init__(self, server):
        self.http = server.http

    def get(self, path, status=200, **query):
        return checked(self.http.get(f"/v1/{path}", params=query), status)

    def post(self, path, rows, status=200, **query):
        return checked(self.http.post(f"/v1/{path}", params=query, **body(rows)), status)

    def upload(self, rows, status=201, name=None, **query):
        return checked(self.http.put(f"/v1/predictions/{name or fresh()}", params=query, **body(rows)), status)

    def scores(self, upload, status=200, **query):
        return self.get(f"predictions/{upload['name']}/calibration", status, **query)

    def calibrator(self, upload, status=201, name=None, **fields):
        return self._fit("calibrators", upload, status, name, fields)

    def conformal(self, upload, status=201, name=None, **fields):
        return self._fit("conformal", upload, status, name, fields)

    def apply(self, calibrator, rows, status=200, **query):
        return self.post(f"calibrators/{calibrator['name']}/apply", rows, status, **query)

    def predict(self, predictor, rows, status=200, **query):
        return self.post(f"conformal/{predictor['name']}/predict", rows, status, **query)

    def evaluate(self, fit, upload, status=200):
        collection = "conformal" if "alpha" in fit else "calibrators"
        return self.post(f"{collection}/{fit['name']}/evaluate", {"predictions": upload["name"]}, status)

    def _fit(self, collection, upload, status, name, fields):
        request = {"predictions": upload["name"], **fields}
        return checked(self.http.put(f"/v1/{collection}/{name or fresh()}", json=request), status)


def fresh():
    return f"t{uuid.uuid4().hex[:12]}"
