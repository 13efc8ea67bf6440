"""Options that take one value and were given several. The parser keeps the last, and says nothing."""

from typing import Any

from typer.core import TyperGroup

from nextpoint_client.cli.options import note_repeats


class NotingRepeats(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _note(command, rest, ctx)
        return name, command, rest


def _note(command: Any, words: list[str], parent: Any) -> None:
    if not isinstance(command, TyperGroup):
        note_repeats(command, words, parent)
    elif inner := words and command.get_command(parent, words[0]):
        _note(inner, words[1:], parent)
