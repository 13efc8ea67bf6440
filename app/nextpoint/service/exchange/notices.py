"""Saying in words what became of a table's rows."""

from collections.abc import Iterator, Sequence

from nextpoint.service.exchange.matching import OPEN, Matching
from nextpoint.spec.sheets import MatchedBy, RowMatch, Sheet
from nextpoint.store.tables import TrialRow

_ROWS_NAMED = 5
_WARNINGS_SPELLED_OUT = 20
_MATCHED_BY: dict[MatchedBy, str] = {
    "export": "as rows of this experiment's export",
    "id": "by id alone",
    "id_and_settings": "by id and settings",
    "own_id": "by your own id",
    "content": "by settings and result",
}


def of_effects(rows: list[RowMatch], without_result: set[int]) -> Iterator[str]:
    groups: dict[tuple[str, MatchedBy | None], list[RowMatch]] = {}
    for row in rows:
        what = {"told": "told", "added": "added", "unchanged": "already stored", "skipped": "skipped"}[row.effect]
        if row.row in without_result and row.effect != "told":
            what = "with no result yet skipped as planned or untried"
        groups.setdefault((what, row.matched_by), []).append(row)
    for (what, by), group in groups.items():
        how = f", matched {_MATCHED_BY[by]}" if by else ""
        is_repeat = (what, by) == ("already stored", "content")
        advice = " To store such rows as replicates, add ?repeats=keep." if is_repeat else ""
        yield f"{len(group):,} {what}{how}: {named([(row.row, row.trial) for row in group])}.{advice}"


def of_results(by_row: dict[int, TrialRow]) -> Iterator[str]:
    """What is surprising or still blank in the trials that were told or added."""
    warnings = [(row, trial.id, warning) for row, trial in by_row.items() for warning in trial.warnings or ()]
    for row, trial_id, warning in warnings[:_WARNINGS_SPELLED_OUT]:
        yield f"Check {named([(row, trial_id)])}: {warning}"
    if more := list(dict.fromkeys((row, trial_id) for row, trial_id, _ in warnings[_WARNINGS_SPELLED_OUT:])):
        yield f"Also far from what the model expected: {named(more)}."
    blanks: dict[str, list[tuple[int, int]]] = {}
    for row, trial in by_row.items():
        for metric in trial.unmeasured or ():
            blanks.setdefault(metric, []).append((row, trial.id))
    for metric, rows in blanks.items():
        yield f'"{metric}" is not measured yet in {named(rows)}. A later sheet may fill it in.'


def of_ids(matching: Matching, sheet: Sheet, added: dict[int, TrialRow]) -> Iterator[str]:
    if any(row.own_id for row in sheet.rows if row.number in added):
        yield f'Your own ids are kept in the metadata, as "{sheet.id_column}".'
    reused = [(row.number, matching.with_own_id_of(row)) for row in sheet.rows if row.number in added]
    if edited := [(row, trial.id) for row, trial in reused if trial]:
        yield (
            f"Added under an id of yours that an earlier trial has: {named(edited)}. "
            "If the row was meant as a correction, discard the earlier trial."
        )
    if misfits := [(row.number, row.id) for row in matching.misfits if row.number in added]:
        yield (
            f"Not told, because the trial with that id has other settings: {named(misfits)}. "
            "If the rows were meant for those trials, discard the new ones, and add ?ids=trials to tell them."
        )


def of_lookalikes(added: dict[int, TrialRow], unmatched: list[TrialRow], is_sent_again: bool) -> Iterator[str]:
    """New rows that their owner may have meant for a trial that no row was matched to."""
    by_point = {trial.point_key: trial for trial in unmatched if trial.state != "discarded"}
    alike = [(row, by_point[made.point_key]) for row, made in added.items() if made.point_key in by_point]
    if running := [(row, trial.id) for row, trial in alike if trial.state == "running"]:
        yield f"Added beside a running trial with the same settings, which only its id tells: {named(running)}."
    if is_sent_again and (finished := [(row, trial.id) for row, trial in alike if trial.state not in OPEN]):
        yield f"Added as a replicate; if it was meant as a correction, discard the earlier trial: {named(finished)}."


def named(rows: Sequence[tuple[int, int | None]]) -> str:
    first = ", ".join(
        f"row {row}" + ("" if trial is None else f" (trial {trial})") for row, trial in rows[:_ROWS_NAMED]
    )
    return first + (f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else "")
