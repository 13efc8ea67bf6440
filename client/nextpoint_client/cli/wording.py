"""The server's advice, in the command line's words."""

import re

_REWORDINGS = {
    r"add \?ids=own&repeats=keep": "add --ids own --repeats keep",
    r"or \?maximize=": "or --maximize ",
    r"POST /v1/experiments/(\S+)/observations": r"run `nextpoint observe \1 FILE`",
    r"add \?(outside|ids|repeats|minimize|parameter)=(\w+)": r"add --\1 \2",
    r"GET /integral": "`nextpoint integral`",
    r"with \?name=": "with --name",
    r"PATCH /v1/experiments/(\S+)/trials/(\w+)": r"run `nextpoint correct \1 \2 RESULT`",
    r"(with|by) PATCH\b": "with `nextpoint edit`",
}


def for_command_line(detail: str) -> str:
    for route, command in _REWORDINGS.items():
        detail = re.sub(route, command, detail)
    return detail
