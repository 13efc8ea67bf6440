"""Knowing other tools' exports by their columns: one function for each tool, which gives None for any other table."""

import math
import re
from collections.abc import Collection
from itertools import pairwise

import pyarrow as pa

from nextpoint.service.exchange.tool_tables import ToolTable
from nextpoint.tables import Column, Table, cells, fold

HEADER_WORDS = ("datetime_start", "mean_fit_time", "trial_id", "arm_name", "Runtime")
"""One that each tool writes, by which its header is found."""

_OPTUNA_STATES = {"complete": "completed", "fail": "failed", "pruned": "stopped", "waiting": "running"}
_AX_STATES = {"early stopped": "stopped", "stale": "abandoned"} | dict.fromkeys(
    ("candidate", "staged", "dispatched"), "running"
)
_WANDB_STATES = {"finished": "completed", "crashed": "failed", "killed": "stopped"} | dict.fromkeys(
    ("pending", "preempting", "preempted"), "running"
)
_AX_FIELDS = {"trial_index", "arm_name", "trial_status", "status_reason", "fail_reason", "is_feasible"}
_AX_FIELDS |= {"generation_node", "generation_method"}
_WANDB_FIELDS = {"Name", "ID", "State", "Notes", "User", "Tags", "Created", "Updated", "End Time", "Runtime", "Sweep"}
_WANDB_FIELDS |= {"Agent", "Group", "Job Type", "Hostname", "Description", "Commit", "GitHub", "GPU Count", "GPU Type"}
_RAY_FIELDS = {"trial_id", "experiment_id", "experiment_tag", "logdir", "checkpoint_dir_name", "should_checkpoint"}
_RAY_FIELDS |= {"done", "training_iteration", "iterations_since_restore", "timestamp", "date", "pid", "hostname"}
_RAY_FIELDS |= {"node_ip", "time_this_iter_s", "time_total_s", "time_since_restore", "warmup_time"}


def recognise(table: Table, parameters: Collection[str] = ()) -> ToolTable | None:
    """`parameters` are the experiment's, if there is one yet."""
    for read in _optuna, _scikit_learn, _ray, _ax, _wandb:
        if found := read(table):
            return None if _is_the_experiments_own(found, parameters) else found
    return None


def _is_the_experiments_own(found: ToolTable, parameters: Collection[str]) -> bool:
    """A sheet may have a parameter called "config/lr", or a further metric called "params_count"."""
    wanted = set(map(fold, parameters))
    if not (wanted and found.settings) or not wanted.isdisjoint(map(fold, found.settings)):
        return False
    return not {"id", *wanted}.isdisjoint(map(fold, found.table.names))


def _optuna(table: Table) -> ToolTable | None:
    """`Study.trials_dataframe()`. The result is `value`, or `value_NAME`, `values_NAME` or `values_0`."""
    settings = _prefixed(table, "params_")
    results = {column.name: column for column in table.columns if re.fullmatch(r"value|values_\d+", column.name)}
    results = results or _prefixed(table, "values?_")
    if not (settings and results) or {"number", "state"}.isdisjoint(table.names):
        return None
    states, reasons = _states(table, "state", _OPTUNA_STATES)
    others = _prefixed(table, "user_attrs_")
    return ToolTable("optuna", table, states, reasons, table.find("number"), settings, results, others)


def _scikit_learn(table: Table) -> ToolTable | None:
    """A search's `cv_results_`."""
    settings, results = _prefixed(table, "param_"), _prefixed(table, "mean_test_")
    if not (settings and results):
        return None
    if chosen := table.find("params"):
        for name, column in settings.items():
            settings[name] = table.replace(column, _with_none(table, name, column, chosen))
    sem = {}
    for name, column in results.items():
        folds = sum(bool(re.fullmatch(rf"split\d+_test_{re.escape(name)}", each)) for each in table.names)
        if folds > 1 and (spread := table.find(f"std_test_{name}")):
            # scikit-learn's standard deviation divides by the number of folds, not by one less.
            sem[column] = Column(spread.name, pa.array(table.numbers(spread) / math.sqrt(folds - 1)))
    states, reasons = _states(table, None, {})
    times = {column.name: column for column in table.columns if re.match(r"mean_(train_|\w+_time$)", column.name)}
    return ToolTable("scikit-learn", table, states, reasons, None, settings, results, times, sem, blank_is_failure=True)


def _with_none(table: Table, name: str, column: Column, chosen: Column) -> list[str | None]:
    """A blank is None or a parameter that another grid has. Only the column `params` tells which."""
    pairs = zip(table.texts(column), table.texts(chosen), strict=True)
    return [cell or ("None" if f"{name!r}: None" in (whole or "") else None) for cell, whole in pairs]


def _ray(table: Table) -> ToolTable | None:
    """`ResultGrid.get_dataframe()`, or `ExperimentAnalysis.results_df`."""
    if not (settings := _prefixed(table, "config/")):
        return None
    states, reasons = _states(table, None, {})
    for index, step in _cut_short(table, settings.values()).items():
        states[index], reasons[index] = "stopped", f"stopped at iteration {step}"
    others = {name: column for name, column in _without(table, _RAY_FIELDS).items() if not name.startswith("config/")}
    return ToolTable("ray", table, states, reasons, table.find("trial_id"), settings, {}, others, blank_is_failure=True)


def _cut_short(table: Table, settings: Collection[Column]) -> dict[int, int]:
    """The last iteration of each trial that a scheduler stopped, unless a setting says how long it ran."""
    done, iterations = table.find("done"), table.find("training_iteration")
    if not (done and iterations):
        return {}
    steps = {index: int(step) for index, step in enumerate(table.numbers(iterations).tolist()) if step == step}
    for column in settings:
        written = table.texts(column)
        if all(fold(written[index] or "") == str(step) for index, step in steps.items()):
            return {}
    flags, most = table.texts(done), max(steps.values(), default=0)
    short = {index: step for index, step in steps.items() if 0 < step < most and fold(flags[index] or "") == "true"}
    # Successive halving stops trials at rungs such as 1, 4 and 16. A run that ends itself does so anywhere.
    return {} if any(higher % lower for lower, higher in pairwise(sorted(set(short.values())))) else short


def _ax(table: Table) -> ToolTable | None:
    """`Client.summarize()`: the metrics, starting with an objective, and then the parameters."""
    if not {"arm_name", "trial_status"} <= set(table.names):
        return None
    states, reasons = _states(table, "trial_status", _AX_STATES)
    if given := table.find("status_reason") or table.find("fail_reason"):
        reasons = [own or reason for own, reason in zip(table.texts(given), reasons, strict=True)]
    return ToolTable("ax", table, states, reasons, table.find("trial_index"), others=_without(table, _AX_FIELDS))


def _wandb(table: Table) -> ToolTable | None:
    """The runs table's CSV export: the run's fields, then its config, then its summary."""
    named = {column.name: column for column in table.columns}
    if "State" not in named:
        return None
    words = {fold(text) for text in table.distinct(named["State"])[0]}
    # A laboratory's sheet may have a number under "ID" and "finished" under "State", and mean a running trial by it.
    has_text_ids = "ID" in named and not table.holds_numbers(named["ID"])
    has_runs = {"Name", "Runtime"} <= named.keys() or {"Name", "Created"} <= named.keys()
    if not (has_text_ids or has_runs or ("Name" in named and "ID" not in named)) or words.isdisjoint(_WANDB_STATES):
        return None
    states, reasons = _states(table, "State", _WANDB_STATES)
    others = {name: column for name, column in _without(table, _WANDB_FIELDS).items() if not name.startswith("_")}
    return ToolTable("wandb", table, states, reasons, named.get("ID") or named.get("Name"), others=others)


def _states(table: Table, name: str | None, ours: dict[str, str]) -> tuple[list[str], list[str | None]]:
    """The states, and the tool's own word as the reason for a failure or a stop. An unknown word is refused later."""
    column = next((each for each in table.columns if each.name == name), None)
    words = [fold(text or "completed") for text in table.texts(column)] if column else ["completed"] * len(table)
    states = [ours.get(word, word) for word in words]
    return states, [word if state in ("failed", "stopped") else None for word, state in zip(words, states, strict=True)]


def _prefixed(table: Table, prefix: str) -> dict[str, Column]:
    """Lists and objects come as text, so that any column can be read cell by cell."""
    found = {}
    for column in list(table.columns):
        if match := re.fullmatch(f"{prefix}(.+)", column.name, re.DOTALL):
            is_nested = pa.types.is_nested(column.values.type)
            texts = list(map(cells.as_text, column.values.to_pylist())) if is_nested else None
            found[match[1]] = table.replace(column, texts) if texts else column
    return found


def _without(table: Table, fields: Collection[str]) -> dict[str, Column]:
    single = (column for column in table.columns if not pa.types.is_nested(column.values.type))
    return {column.name: column for column in single if column.name not in fields}
