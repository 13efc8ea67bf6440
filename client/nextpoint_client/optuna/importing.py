"""Bringing an existing study over."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from nextpoint_client.client import Client
from nextpoint_client.errors import Invalid, NotFound
from nextpoint_client.experiment import Experiment
from nextpoint_client.optuna.mirror import Mirror

SQLITE_HEADER = b"SQLite format 3\0"


def import_study(study: optuna.Study, client: Client, name: str | None = None, **settings: Any) -> Experiment:
    """Copies the study's finished trials into an experiment, which is created if need be. A repeat adds what is new."""
    mirror = Mirror(client, name or experiment_name(study), study, None, settings)
    mirror.import_all()
    if not mirror.status:
        raise Invalid(f"study {study.study_name!r} has no finished trial with a parameter to search")
    return mirror.experiment


def experiment_name(study: optuna.Study) -> str:
    """The study's name, in the letters that an experiment's may have."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", study.study_name).lstrip("._-")[:128]
    if not name:
        raise Invalid(f"{study.study_name!r} cannot name an experiment; give a name in ASCII letters and digits")
    return name


def load_study(location: str, name: str | None) -> optuna.Study:
    """From a database's URL, a SQLite file or a journal file. The name may be left out where there is one study."""
    try:
        storage = _storage(location)
        names = optuna.get_all_study_names(storage)
    except (SQLAlchemyError, optuna.exceptions.OptunaError, ImportError, RuntimeError, ValueError, KeyError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise Invalid(f"that is no Optuna storage that can be read: {cause}") from None
    if name is None and len(names) == 1:
        name = names[0]
    if name not in names:
        wanted = "choose a study with --study" if name is None else f"there is no study {name!r}"
        raise NotFound(f"{wanted}; the storage has: {', '.join(names) or 'none'}")
    return optuna.load_study(study_name=name, storage=storage)


def _storage(location: str) -> BaseStorage:
    # Optuna would create what is not there, so a file is opened first.
    if "://" not in location:
        with Path(location).open("rb") as file:
            if file.read(len(SQLITE_HEADER)) != SQLITE_HEADER:
                return JournalStorage(JournalFileBackend(location))
        location = f"sqlite:///{location}"
    url = make_url(location)
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        Path(url.database).stat()
    return RDBStorage(location, skip_table_creation=True)
