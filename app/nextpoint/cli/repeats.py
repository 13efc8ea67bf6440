"""Options that take one value and were given several. The parser keeps the last, and says nothing."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup, TyperOption

from nextpoint.cli.common import note


class NotingRepeats(TyperGroup):
    """A note and no refusal, since scripts put their own default first for the caller to override."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            for flag in _repeated(command, rest, ctx):
                note(f"warning: {flag} takes one value, so only the last one counts")
        return name, command, rest


def _repeated(command: Any, words: list[str], parent: Any) -> list[str]:
    if isinstance(command, TyperGroup):
        inner = words and command.get_command(parent, words[0])
        return _repeated(inner, words[1:], parent) if inner else []
    context = command.context_class(command, parent=parent, resilient_parsing=True, **command.context_settings)
    _, _, given = command.make_parser(context).parse_args(list(words))
    return [
        option.opts[0]
        for option, count in Counter(given).items()
        if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
    ]
