"""Experiment definitions from JSON, YAML and TOML files."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from nextpoint_client.errors import Invalid


def read_definition(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a .json, .toml or YAML file, for `Client.create_experiment(**fields)`."""
    path = Path(path)
    parse = {".json": _parse_json, ".toml": _parse_toml}.get(path.suffix.lower(), parse_yaml)
    source = path.read_bytes()
    try:
        fields = parse(source)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Invalid(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise Invalid(f"{path}: {error}{_culprit(source, str(error))}") from None
    if not isinstance(fields, dict) or not all(isinstance(name, str) for name in fields):
        raise Invalid(f"{path}: a definition is a mapping of fields, such as `name` and `parameters`")
    return fields


def parse_yaml(source: bytes | str) -> Any:
    """YAML 1.2, in which 1e-5 is a number and `no` is a word. Raises ValueError."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    try:
        # The C parser knows only YAML 1.1.
        return YAML(typ="safe", pure=True).load(source)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        raise ValueError(f"{error.problem} (at line {mark.line + 1}, column {mark.column + 1})") from None
    except ReaderError as error:
        raise ValueError(f"{error.reason} at position {error.position}; save the file as UTF-8 text") from None


def _culprit(source: bytes, complaint: str) -> str:
    """The line that a parser names, with its invisible characters spelled out."""
    lines = source.decode("utf-8-sig", errors="replace").split("\n")
    # One pasted from a web page makes the parser stumble only on a later line.
    if spaces := [number for number, line in enumerate(lines, 1) if "\N{NO-BREAK SPACE}" in line]:
        return f"; line {spaces[0]} has a no-break space, where a plain one may be meant"
    if not source.strip():
        return "; the file is empty"
    named = re.findall(r"line (\d+)", complaint)
    return f"; that line is {lines[int(named[-1]) - 1][:80]!r}" if named and int(named[-1]) <= len(lines) else ""


def _parse_json(source: bytes) -> Any:
    return json.loads(source, object_pairs_hook=_without_duplicates)


def _parse_toml(source: bytes) -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(source.decode("utf-8-sig"))


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is there twice")
    return dict(pairs)
