"""The arguments and options that hold results, points and metadata."""

from typing import Annotated, Literal

import typer

from nextpoint_client.cli.values import assignments as assignments
from nextpoint_client.cli.values import numbers as numbers
from nextpoint_client.cli.values import point as point

# Lets -0.3 through as a result. A mistyped option then fails as a result that is no number.
NEGATIVE_NUMBERS = {"ignore_unknown_options": True}

Results = Annotated[
    list[str] | None,
    typer.Argument(metavar="RESULT...", help="A number, or METRIC=NUMBER for each metric.", show_default=False),
]
Assignments = Annotated[
    list[str], typer.Argument(metavar="PARAMETER=VALUE...", help="One point of the space.", show_default=False)
]
Sem = Annotated[list[str] | None, typer.Option(metavar="[METRIC=]NUMBER", help="A standard error. May be repeated.")]
Cost = Annotated[float | None, typer.Option(help="What the evaluation cost.")]
Reason = Annotated[str | None, typer.Option(help="Why, in a few words.")]
Used = Annotated[
    list[str] | None,
    typer.Option(metavar="PARAMETER=VALUE", help="A value really used, where it differs. May be repeated."),
]
Metadata = Annotated[list[str] | None, typer.Option(metavar="KEY=TEXT", help="A note to keep. May be repeated.")]
Outside = Annotated[
    Literal["refuse", "keep"] | None,
    typer.Option(help="What to do with a point outside the space.", show_default="refuse"),
]
Fixed = Annotated[
    list[str] | None, typer.Option(metavar="PARAMETER=VALUE", help="Hold a parameter constant. May be repeated.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, where the file leaves it open.")]
Encoding = Annotated[str | None, typer.Option(help="The text's encoding, such as cp1252.")]
