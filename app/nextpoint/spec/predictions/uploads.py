"""Uploaded predictions, and how a file's columns are read."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, computed_field

from nextpoint.spec import limits as general_limits
from nextpoint.spec.base import Input, Label, Name, Page, Reply, examples
from nextpoint.spec.predictions import limits
from nextpoint.spec.predictions.files import FileOptions, Format
from nextpoint.spec.predictions.suits import Suits, suits

Kind = Literal["multiclass", "binary", "top_class", "regression", "multilabel"]
"""`multiclass` has a column per class, even if there are two; `binary` has the positive class's alone. Under
`multilabel` a row may have any number of the classes."""
RowId = int | str | None
"""As it was sent. Null for a blank."""

ColumnNames = Annotated[list[Label], Field(max_length=limits.CLASSES)]


class Columns(Input):
    """Which column holds what. Any may be left out where the file allows only one reading."""

    label: Label | None = None
    """The true class or value."""
    probabilities: ColumnNames = []
    """Once per class, the column's name being the class; or once, for the class `positive`."""
    logits: ColumnNames = []
    """Like `probabilities`, before the softmax or the sigmoid."""
    probabilities_prefix: Label | None = None
    """Selects every column that starts so. The rest of its name is the class."""
    logits_prefix: Label | None = None
    positive: Label | None = None
    """The class that a single column is about. By default 1 or true."""
    predicted: Label | None = None
    """With `confidence`: the most probable class, for a file that has no other."""
    confidence: Label | None = None
    mean: Label | None = None
    std: Label | None = None
    lower: Label | None = None
    upper: Label | None = None
    group: Label | None = None
    """For results per group."""
    id: Label | None = None
    """Names each row. Ids come back in replies and downloads, and tie a late label to its answer."""
    weight: Label | None = None
    """For a conformal predictor under a known covariate shift: how much likelier the row's input is in use."""
    ignore: ColumnNames = []
    """Once for each column that must not be taken for anything."""


class RowOptions(Columns, FileOptions):
    pass


class LabelledOptions(RowOptions):
    missing: Literal["refuse", "drop"] = "refuse"
    """What to do about rows with a blank or NaN in a column that is used."""


class UploadOptions(LabelledOptions):
    multilabel: bool = False
    """A row may have several classes, written as `cat|dog`. Labels that are lists need no option."""
    level: float | None = Field(None, gt=0, lt=1)
    """For regression: the coverage that `lower` and `upper` claim. Scores and diagrams then judge them by it."""


class StoreOptions(UploadOptions):
    replace: bool = True
    """With false, a name that is taken gets 409."""


class FitOptions(RowOptions):
    version: int | None = Field(None, ge=1, le=general_limits.INTEGER)
    """Of the fit, in place of the one in use."""


class ObserveOptions(LabelledOptions, FitOptions):
    pass


class ApplyOptions(FitOptions):
    predictions: Name | None = None
    """An upload whose rows to use, in place of a body."""
    format: Literal["json", "csv"] = "json"
    """Of the reply."""


class Reading(Reply):
    """How a file was read."""

    kind: Kind
    format: Format
    rows: int
    dropped: int
    """Incomplete rows left out under `missing=drop`."""
    classes: list[str] | None
    """For `binary`, the negative class and then the positive."""
    groups: list[str] | None
    columns: dict[str, str | list[str]]
    """The options that give this reading, whether they were sent or inferred."""
    level: float | None = None
    """The coverage that the bounds claim, if it was stated."""
    notices: list[str]


class Stored(Reply):
    name: str
    uid: str
    version: int
    """1 at first, and higher each time the name is replaced or appended to. A rollback returns to an earlier one."""
    created_at: datetime
    updated_at: datetime


class Upload(Reading, Stored):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def suits(self) -> Suits:
        return suits(self.kind, self.columns)


class UploadPage(Page):
    predictions: list[Upload]


class ColumnPreview(Reply):
    name: str
    numeric: bool
    examples: list[str]
    """The first few cells."""


class Preview(Reply):
    """What an upload of this file with these options would do."""

    format: Format
    rows: int
    columns: list[ColumnPreview]
    reading: Reading | None
    problem: str | None
    """Why there is no `reading`."""


class Source(Reply):
    """The upload that a fit was made on, as it then was."""

    name: str
    """`(hidden)`, with no `uid` and version 0, when the upload is outside the token's scope."""
    uid: str
    version: int


HIDDEN_SOURCE = Source(name="(hidden)", uid="", version=0)


class OnUpload(Input):
    model_config = examples({"predictions": "validation"})

    predictions: Name
    """The name of an upload."""
