"""Deciding which trial, if any, each row of a table is."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from nextpoint.service.exchange.comparing import Content, has_settings_of
from nextpoint.service.exchange.earlier import EarlierResults, Result, comparable_id
from nextpoint.spec.definition import Definition
from nextpoint.spec.sheets import Ids, MatchedBy, Repeats, Row, Sheet
from nextpoint.store.tables import TrialRow

OPEN = ("running", "abandoned")


class Match(NamedTuple):
    trial: TrialRow
    by: MatchedBy
    repeats: bool = False
    """The row is known to agree with a result that the trial holds, or held before a correction."""


class Matching:
    """Rules run from the surest to the loosest, each over the rows that the earlier ones have left."""

    def __init__(
        self, definition: Definition, sheet: Sheet, trials: list[TrialRow], ids: Ids, repeats: Repeats
    ) -> None:
        self._definition, self._sheet, self._ids = definition, sheet, ids
        self._trials = {} if ids == "own" else {trial.id: trial for trial in trials}
        # A program that sends JSON without ids means each row as a new result.
        skips = repeats == "skip" or (repeats == "auto" and (sheet.id_column is not None or not sheet.is_json))
        self._skips_repeats = skips
        self._earlier = EarlierResults(definition, trials if skips or sheet.id_column else [], sheet.id_column)
        self._contents: dict[int, Content] = {}
        self.matches: dict[int, Match] = {}
        """By row number."""

        self.misfits: list[Row] = []
        """Rows that are not the trial with their id. They show that the sheet's ids are the user's own."""
        self.in_doubt: dict[int, TrialRow] = {}
        """By row number: a trial that the row's id names as well as it does the one that it was matched to."""
        if not trials:
            return
        self._run(self._by_export)
        self.misfits = [row for row in self._left() if self._names_another_point(row)]
        if skips:
            self._run(self._by_own_id)
            self.misfits += [row for row in sheet.rows if self._repeats_another_trial(row)]
        self._run(self._by_id)
        if skips and trials:
            self._run(self._by_identical_content)
            self._run(self._by_rounded_content)
            self._run(self._by_shared_outcomes)
            self._run(self._by_settings_and_blanks)
            self._run(self._by_own_id_and_settings)

    def metadata(self, row: Row) -> dict[str, Any]:
        """What the row adds to its trial's metadata. An id that is not the trial's is the user's own, and is kept."""
        match = self.matches.get(row.number)
        is_trials = match is not None and match.trial.id == row.id and match.by != "own_id" and not self.misfits
        column = self._sheet.id_column
        own_id = {column: row.own_id} if column and row.own_id and not is_trials else {}
        return row.own_fields | own_id | (row.told.metadata or {})

    def with_own_id_of(self, row: Row) -> TrialRow | None:
        """A trial that was imported under the row's id, and that no row has been matched to."""
        return next((each.trial for each in self._earlier.with_own_id(row.own_id)), None)

    def _content(self, row: Row) -> Content:
        if row.number not in self._contents:
            self._contents[row.number] = Content.of(self._definition, vars(row.told) | {"parameters": row.point})
        return self._contents[row.number]

    def _left(self) -> list[Row]:
        return [row for row in self._sheet.rows if row.number not in self.matches]

    def _run(self, rule: Callable[[Row], Match | None]) -> None:
        for row in self._left():
            if match := rule(row):
                self.matches[row.number] = match
                self._earlier.taken.add(match.trial.id)

    def _named(self, row: Row) -> TrialRow | None:
        return None if row.id is None else self._trials.get(row.id)

    def _names_another_point(self, row: Row) -> bool:
        trial = self._named(row)
        return trial is not None and not has_settings_of(self._definition, row, trial)

    def _repeats_another_trial(self, row: Row) -> bool:
        match = self.matches.get(row.number)
        return match is not None and not row.told.parameters and match.trial.id != row.id

    def _by_export(self, row: Row) -> Match | None:
        """The export's row may have other settings than its trial, where the user wrote down those really used."""
        if trial := self._named(row):
            if _was_exported(row, trial):
                return Match(trial, "export")
            if self._ids == "trials":
                return Match(trial, "id")
        return None

    def _by_own_id(self, row: Row) -> Match | None:
        if match := self._repeated(row, self._earlier.with_own_id(row.own_id), "own_id"):
            return match
        match = self._continued(row, self._earlier.with_own_id(row.own_id), "own_id")
        named = self._named(row)
        # Nothing but the id speaks for this match, and a trial that the user has not numbered lacks the outcomes too.
        if match and named and not row.told.parameters and not self._earlier.has_own_id(named):
            is_waiting = named.state in OPEN or named.unmeasured
            if is_waiting and not any(self._shares_outcomes(row, each) for each in (match.trial, named)):
                self.in_doubt[row.number] = named
        return match

    def _shares_outcomes(self, row: Row, trial: TrialRow) -> bool:
        return not self._content(row).values.keys().isdisjoint(trial.values or ())

    def _by_id(self, row: Row) -> Match | None:
        trial = self._named(row)
        if trial is None or not has_settings_of(self._definition, row, trial):
            return None
        if not row.told.parameters:
            return None if self.misfits else Match(trial, "id")
        # Among a user's own ids, one that meets a finished trial's settings is as likely a replicate.
        if trial.state in OPEN or not (self.misfits or self._by_own_id_and_settings(row)):
            return Match(trial, "id_and_settings")
        return self._repeated(row, self._earlier.of_trial(trial), "id_and_settings") if self._skips_repeats else None

    def _by_identical_content(self, row: Row) -> Match | None:
        return self._repeated(row, self._earlier.identical(self._content(row), self.metadata(row)), "content")

    def _by_rounded_content(self, row: Row) -> Match | None:
        return self._repeated(row, _without_other_ids(row, self._earlier.near(self._content(row))), "content")

    def _by_shared_outcomes(self, row: Row) -> Match | None:
        """One of the two has an outcome, or a replicate, that was measured later."""
        sharing = (each for each in self._at_settings_of(row) if self._shares_outcomes(row, each.trial))
        return self._continued(row, sharing, "content")

    def _by_settings_and_blanks(self, row: Row) -> Match | None:
        """The row has only outcomes that a trial with its settings still lacks."""
        return self._continued(row, self._at_settings_of(row), "content")

    def _at_settings_of(self, row: Row) -> Iterable[Result]:
        if not (row.has_result and (row.replicates or self._earlier.has_blanks or self._content(row).unmeasured)):
            return ()
        return _without_other_ids(row, self._earlier.at_settings_of(self._content(row)))

    def _by_own_id_and_settings(self, row: Row) -> Match | None:
        """The row has been imported before, with another result."""
        for result in self._earlier.with_own_id(row.own_id):
            if row.told.parameters and has_settings_of(self._definition, row, result.trial):
                return Match(result.trial, "own_id")
        return None

    def _repeated(self, row: Row, candidates: Iterable[Result], by: MatchedBy) -> Match | None:
        found = (each for each in candidates if self._content(row).repeats(_comparable(each, row, by)))
        return next((Match(each.trial, by, repeats=True) for each in found), None)

    def _continued(self, row: Row, candidates: Iterable[Result], by: MatchedBy) -> Match | None:
        found = (
            each for each in candidates if self._content(row).continues(_comparable(each, row, by), row.replicates)
        )
        return next((Match(each.trial, by, repeats=True) for each in found), None)


def _comparable(result: Result, row: Row, by: MatchedBy) -> Content:
    """A row may give only the user's id and its results, as when a further metric is measured later."""
    return result.content._replace(point=row.point) if by == "own_id" and not row.told.parameters else result.content


def _without_other_ids(row: Row, results: Iterable[Result]) -> Iterable[Result]:
    own_id = row.own_id and comparable_id(row.own_id)
    return (each for each in results if not own_id or each.own_id in (None, own_id))


def _was_exported(row: Row, trial: TrialRow) -> bool:
    """A row that was copied from the one above it and given the next id has the wrong time."""
    if row.created_at is None:
        return row.source == trial.source
    # The export has milliseconds, which other programs may drop.
    return abs(row.created_at - trial.created_at) < (1 if row.created_at.is_integer() else 0.002)
