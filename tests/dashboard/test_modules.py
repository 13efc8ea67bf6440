"""The dashboard's scripts, which no compiler checks."""

import re
from graphlib import TopologicalSorter

from nextpoint.web.pages import STATIC

IMPORT = re.compile(r'^import \{([^}]*)\} from "(.+)";$', re.MULTILINE)
LAZY = re.compile(r'import\("(.+?)"\), "(\w+)"')


def test_imports_exist_are_used_and_run_in_no_circle():
    graph = {}
    for module in STATIC.rglob("*.js"):
        source = module.read_text()
        for names, relative in IMPORT.findall(source):
            other = (module.parent / relative).resolve()
            graph.setdefault(module.resolve(), []).append(other)
            for name in re.findall(r"\w+", names):
                assert re.search(rf"^export (async )?\w+ {name}\b", other.read_text(), re.MULTILINE), (module, name)
                assert re.search(rf"\b{name}\b", IMPORT.sub("", source)), f"{module} does not use {name}"
        for relative, name in LAZY.findall(source):
            graph.setdefault(module.resolve(), []).append(other := (module.parent / relative).resolve())
            assert f"function {name}(" in other.read_text(), (module, name)
    assert list(TopologicalSorter(graph).static_order())[-1].name == "main.js"
