"""The arguments and options that the worker's commands share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from nextpoint_client.cli.common import note


def note_repeats(command: Any, words: list[str], parent: Any) -> None:
    """Of an option that takes one value and was given several, the parser keeps the last and says nothing.

    A note and no refusal, since scripts put their own default first for the caller to override.
    """
    context = command.context_class(command, parent=parent, resilient_parsing=True, **command.context_settings)
    _, _, given = command.make_parser(context).parse_args(list(words))
    for each, count in Counter(given).items():
        if count > 1 and each.param_type_name == "option" and not (each.multiple or each.is_flag):
            note(f"warning: {each.opts[0]} takes one value, so only the last one counts")


class _NotingRepeats(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        note_repeats(self, args, ctx.parent)
        return super().parse_args(ctx, args)


def command(function: Callable[..., None], **settings: Any) -> click.Command:
    return click.command(cls=_NotingRepeats, context_settings={"show_default": True, **settings})(function)


# Lets -0.3 through as a result. A mistyped option then fails as a result that is no number.
command_with_numbers = partial(command, ignore_unknown_options=True)

experiment = click.argument("name", metavar="EXPERIMENT")
trial = click.argument("trial_id", type=int, metavar="TRIAL")
results = click.argument("results", nargs=-1, metavar="RESULT...")
url = click.option(
    "--url", envvar="NEXTPOINT_URL", show_envvar=True, help="The server.", show_default="http://127.0.0.1:8000"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the server's reply as JSON.")
wait = click.option("--wait", default=30.0, help="The most seconds to wait for a model that has seen every result.")
fixed = click.option(
    "--fixed", multiple=True, metavar="PARAMETER=VALUE", help="Hold a parameter constant. May be repeated."
)
metadata = click.option("--metadata", multiple=True, metavar="KEY=TEXT", help="A note to keep. May be repeated.")
literal = click.option(
    "--literal", multiple=True, metavar="NAME", help="{NAME} is no misspelt placeholder. May be repeated."
)
