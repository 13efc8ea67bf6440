"""Telling a table's results from its settings, where only their names and their order say which is which."""

import itertools
import re
from typing import Literal

from nextpoint.spec.sheets import Tool
from nextpoint.tables import Column, Table, fold

Direction = Literal["minimize", "maximize"]

_LESS = "loss logloss error err mse rmse mae mape nll perplexity ppl wer cer regret"
_MORE = "accuracy acc score f1 auc auroc r2 recall iou miou dice bleu rouge reward return yield purity conversion"
_DIRECTIONS: dict[str, Direction] = dict.fromkeys(_LESS.split(), "minimize")
_DIRECTIONS |= dict.fromkeys(_MORE.split(), "maximize")
_RESULTS = {*_DIRECTIONS, "value", "objective", "result"}
_QUALIFIERS = {"mean", "avg", "val", "valid", "test", "train", "epoch", "best", "final", "macro", "micro", "pct"}
_PREFERENCE = {"val": 2, "valid": 2, "validation": 2, "eval": 2, "dev": 2, "test": 1, "train": -1, "training": -1}
_NO_SETTINGS = {"epoch", "step", "global step", "date", "note", "notes", "comment", "comments", "operator", "priority"}
# Fewer names than this are often in order by chance.
_SORTED_ON_PURPOSE = 4


def direction(name: str) -> Direction | None:
    return _DIRECTIONS.get(_subject(name))


def objective(tool: Tool | None, table: Table, columns: dict[str, Column]) -> str | None:
    """A validation metric before a training one. A tool's table has some result, whatever its name."""
    numeric = [name for name, column in columns.items() if table.has_numbers(column)]
    if tool == "wandb":
        summary = list(columns)[_end_of_config(list(columns)) or 0 :]
        numeric = [name for name in numeric if name in summary]
    if named := [name for name in numeric if _subject(name) in _RESULTS and tool != "ax"]:
        return max(named, key=lambda name: sum(_PREFERENCE.get(word, 0) for word in _words(name)))
    numeric = [name for name in numeric if fold(name) not in _NO_SETTINGS]
    return numeric[-1 if tool == "wandb" else 0] if tool and numeric else None


def settings(
    tool: Tool | None, table: Table, columns: dict[str, Column], objectives: list[Column], states: list[str]
) -> dict[str, Column]:
    """Ax writes them after the results. W&B, and most people, write them before."""
    names = list(columns)
    is_result = [
        column in objectives or (_subject(name) in _DIRECTIONS and table.has_numbers(column))
        for name, column in columns.items()
    ]
    if tool == "ax" or is_result[0]:
        start = len(names) - is_result[::-1].index(True)
        names = list(itertools.dropwhile(lambda name: _only_with_results(table, columns[name], states), names[start:]))
    elif tool == "wandb" and (end := _end_of_config(names)):
        names = [name for name in names[:end] if columns[name] not in objectives]
    else:
        names = names[: is_result.index(True)]
    return {name: columns[name] for name in names if fold(name) not in _NO_SETTINGS}


def _end_of_config(names: list[str]) -> int | None:
    """W&B sorts the config's names, and then the summary's."""
    end = next((place for place in range(1, len(names)) if names[place] < names[place - 1]), 0)
    return end if end >= _SORTED_ON_PURPOSE and names[end:] == sorted(names[end:]) else None


def _only_with_results(table: Table, column: Column, states: list[str]) -> bool:
    cells = zip(table.texts(column), states, strict=True)
    without = [cell for cell, state in cells if state not in ("completed", "stopped")]
    return bool(without) and not any(without)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(re.sub(r"\s*[(\[].*", "", name)))


def _subject(name: str) -> str:
    """The word that says what is measured: "loss" in "val/loss_mean", and "weight" in "loss_weight"."""
    return next((word for word in reversed(_words(name)) if word not in _QUALIFIERS and not word.isdigit()), "")
