"""An import in an upload process: one job reads it, and the next, for which the experiment's queue waits, stores it."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from nextpoint.errors import Conflict, Invalid, TooLarge
from nextpoint.garbage import uncollected
from nextpoint.service.access import Caller
from nextpoint.service.commits import idempotency
from nextpoint.service.commits.idempotency import Once
from nextpoint.service.exchange import sheets
from nextpoint.service.exchange.sheets import Applied
from nextpoint.service.lifecycle import experiments as lifecycle
from nextpoint.service.workers import telling
from nextpoint.spec import limits
from nextpoint.spec.bodies import invalid, parse_json
from nextpoint.spec.definition import Definition
from nextpoint.spec.experiments import Experiment
from nextpoint.spec.predictions.files import FileOptions
from nextpoint.spec.sheets import Ids, Imported, ImportedTable, Proposal, Repeats
from nextpoint.spec.trials import Observations, Outside, Trial
from nextpoint.store import experiments, replies, staging
from nextpoint.store.database import Database, Transaction
from nextpoint.store.rows import NotRehearsable

TRIALS_AT_ONCE = 1_000
_TRIALS = TypeAdapter(list[Trial])

Step = Callable[[Transaction, str], Applied]
_read: list[Step] = []
"""The import that waits to be stored."""


@dataclass(frozen=True)
class Options:
    file: FileOptions
    outside: Outside
    ids: Ids
    repeats: Repeats
    creates: bool = False


def as_observations(content: bytes, definition: Definition) -> Observations | None:
    """None for a table, which may be JSON too: a list of rows, lines of them, or an object of columns."""
    try:
        document = parse_json(content)
    except Invalid:
        if b'"observations"' in content[:100] and b"{" in content[:10]:
            raise
        return None
    columns = {"id", *definition.by_name} - {"observations"}
    columns |= {prefix + name for prefix in ("params_", "param_", "config/") for name in definition.by_name}
    if isinstance(document, list) or (isinstance(document, dict) and document.keys() & columns):
        return None
    try:
        return Observations.model_validate(document)
    except ValidationError as error:
        raise invalid(error.errors(), document) from None


@uncollected()
def read(content: bytes, definition: Definition, options: Options) -> None:
    _read.clear()
    if observations := as_observations(content, definition):
        _read.append(lambda tx, name: Applied(telling.add_listed(tx, name, observations, options.outside), [], []))
        return
    # Imported here so that neither the server nor a list of results waits for Arrow.
    import pyarrow as pa

    from nextpoint.service.exchange.import_jobs import read_sheet

    sheet = read_sheet(content, definition, options.file, options.ids)
    pa.default_memory_pool().release_unused()
    if options.creates and sum(row.has_result for row in sheet.rows) > limits.FIRST_RESULTS:
        raise TooLarge(
            f"A table that creates its experiment may have {limits.FIRST_RESULTS:,} results. Create the experiment "
            f"from the proposed definition first, and then POST /v1/experiments/{definition.name}/observations."
        )
    _read.append(partial(sheets.apply, sheet=sheet, outside=options.outside, ids=options.ids, repeats=options.repeats))


@uncollected()
def store(url: str, name: str, once: Once | None, reply: Path) -> None:
    """Leaves the reply in a file."""
    step = _read.pop()

    def apply(tx: Transaction) -> list[replies.Kept]:
        if once and (served := replies.find(tx, [once.key])):
            raise idempotency.answer_again(once, served[once.key])
        with reply.open("w+b") as file:
            file.writelines(_as_json(step(tx, name)))
            file.seek(0)
            return [idempotency.file_to_keep(once, Imported.status_code, file)] if once else []

    with closing(Database(url)) as database:
        if not database.is_postgres:
            with suppress(NotRehearsable, staging.Overtaken):
                _store_in_stages(database, name, apply)
                return
        with database.write() as tx:
            experiments.lock_name(tx, name)
            replies.keep(tx, apply(tx))


@uncollected()
def create(url: str, proposal: Proposal, caller: Caller, once: Once | None) -> bytes:
    """The proposed experiment with the table that has been read, or neither. Gives the reply."""
    step, definition = _read.pop(), Definition.model_validate(proposal.definition)
    lifecycle.check_workable(definition)
    with closing(Database(url)) as database, database.write() as tx:
        experiments.lock_name(tx, definition.name)
        if once and (served := replies.find(tx, [once.key])):
            raise idempotency.answer_again(once, served[once.key])
        if experiments.find(tx, definition.name):
            raise Conflict(
                f"Experiment {definition.name!r} exists. Import under another name with ?name=. "
                f"To add the table's results to it, POST /v1/experiments/{definition.name}/observations."
            )
        experiment = lifecycle.insert(tx, definition, caller)
        applied = step(tx, definition.name)
        tx.flush()
        view = lifecycle.view(tx, experiment, Experiment, caller.scope)
        notices = proposal.notices + applied.notices
        reply = to_json(ImportedTable(experiment=view, tool=proposal.tool, rows=applied.rows, notices=notices))
        replies.keep(tx, [idempotency.to_keep(once, ImportedTable.status_code, reply)] if once else [])
    return reply


def _store_in_stages(database: Database, name: str, apply: Callable[[Transaction], list[replies.Kept]]) -> None:
    with database.write(durable=False) as tx:  # Clears away what an import that was cut short has left.
        experiments.get(tx, name, lock=True)
    with database.read() as rehearsal:
        rehearsal.is_rehearsal = True
        before = replace(experiments.get(rehearsal, name))
        kept = apply(rehearsal)
    staging.store(database, rehearsal, before, lambda tx: replies.keep(tx, kept))


def _as_json(applied: Applied) -> Iterator[bytes]:
    """An `Imported`, in pieces, since as objects it would take ten times the memory."""
    yield b'{"trials":['
    for start in range(0, len(applied.trials), TRIALS_AT_ONCE):
        trials = _TRIALS.validate_python(applied.trials[start : start + TRIALS_AT_ONCE])
        yield b"," * bool(start) + _TRIALS.dump_json(trials)[1:-1]
    yield b'],"rows":%b,"notices":%b}' % (to_json(applied.rows), to_json(applied.notices))
