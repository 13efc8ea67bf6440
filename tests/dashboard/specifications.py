"""Looking into Vega-Lite specifications."""

from functools import cache

import altair as alt
import jsonschema


@cache
def _validator():
    return jsonschema.Draft7Validator(alt.load_schema())


def assert_valid(specification):
    _validator().validate(specification | {"datasets": {}})


def rows_with(specification, *fields, without=None):
    """The rows, of any dataset, that have these fields."""
    rows = (row for dataset in specification["datasets"].values() for row in dataset)
    return [row for row in rows if all(field in row for field in fields) and without not in row]
