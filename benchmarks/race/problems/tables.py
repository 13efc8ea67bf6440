"""Real experiments replayed from published tables, which are kept outside the project."""

import csv
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race.problems.base import Instance, Parameters, Point, UnavailableError

FOLDER = Path(os.environ.get("NEXTPOINT_SHARED_DATA", Path(__file__).parents[4] / "shared" / "data"))
Readings = list[tuple[tuple[Any, ...], float]]


def data_file(name: str) -> Path:
    if not (FOLDER / name).exists():
        raise UnavailableError(f"{name} is not in {FOLDER}; set NEXTPOINT_SHARED_DATA to its folder")
    return FOLDER / name


def read_rows(name: str) -> list[list[str]]:
    return list(csv.reader(data_file(name).read_text(encoding="utf-8").splitlines()))


def _typed(cell: str) -> str | float:
    try:
        return float(cell)
    except ValueError:
        return cell


def _read(table: str, settings: int, outcome: str, sign: int) -> tuple[list[str], Readings]:
    header, *rows = read_rows(f"real/{table}.csv")
    column = header.index(outcome)
    return header[:settings], [(tuple(map(_typed, row[:settings])), sign * float(row[column])) for row in rows]


def _replayed(names: list[str], readings: Readings, *, mixture: bool = False) -> Instance:
    """A measurement is one of a design's readings, and its true value is their mean.

    A design that was not measured takes the nearest one that was, with each side scaled to 1. A mixture's parts are
    each asked for between 0 and 1 and divided by their sum, so that a peer needs no equality constraint.
    """
    measured = defaultdict(list)
    for design, reading in readings:
        measured[design].append(reading)
    designs = list(measured)
    parameters: Parameters = [
        {"name": name, "type": "float", "low": 0.0, "high": 1.0}
        if mixture
        else {"name": name, "type": "categorical" if isinstance(column[0], str) else "ordinal"}
        | {"values": sorted(set(column))}
        for name, column in zip(names, zip(*designs, strict=True), strict=True)
    ]
    known = np.array(designs)

    def nearest(point: Point) -> list[float]:
        design = tuple(point[name] for name in names)
        if design in measured and not mixture:
            return measured[design]
        if mixture:
            parts = np.array(design) + 1e-9
            offsets = known / known.sum(axis=1, keepdims=True) - parts / parts.sum()
        else:
            offsets = (known - design) / np.ptp(known, axis=0)
        # Rounded so that a tie goes to the earlier row on every machine.
        return measured[designs[(offsets**2).sum(axis=1).round(9).argmin()]]

    return Instance(
        parameters,
        lambda point: float(np.mean(nearest(point))),
        float(min(map(np.mean, measured.values()))),
        lambda point, rng: rng.choice(nearest(point)) - np.mean(nearest(point)),
    )


def olympus(table: str, settings: int, outcome: str, sign: int, _seed: int, *, mixture: bool = False) -> Instance:
    """One outcome of a table from Olympus (Häse et al. 2021), whose first columns are the settings."""
    instance = _replayed(*_read(table, settings, outcome, sign), mixture=mixture)
    if not (FOLDER / f"real/{table}.descriptors.csv").exists():
        return instance
    numbers: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for parameter, value, descriptor, number in read_rows(f"real/{table}.descriptors.csv")[1:]:
        numbers[parameter][descriptor][value] = float(number)
    described = [
        each
        | {"descriptors": {name: [of[one] for one in each["values"]] for name, of in numbers[each["name"]].items()}}
        for each in instance.parameters
    ]
    return replace(instance, informed={"descriptors": described})


def lda_on_grid(_seed: int) -> Instance:
    """Perplexity of online LDA (Snoek et al. 2012)."""
    rows = [[float(cell) for cell in row] for row in read_rows("lda_on_grid.csv")]
    readings = [((kappa, int(tau), int(size)), perplexity) for kappa, tau, size, perplexity, _ in rows]
    return _replayed(["kappa", "tau", "minibatch"], readings)


def direct_arylation(_seed: int) -> Instance:
    """Minus the yield of a reaction (Shields et al. 2021). Reagents are numbered in order of their SMILES."""
    rows = read_rows("direct_arylation.csv")[1:]
    kinds = ["base", "ligand", "solvent"]
    reagents = [sorted({row[column] for row in rows}) for column in (1, 2, 3)]
    readings = []
    for _, *smiles, concentration, temperature, percent in rows:
        labels = [f"{kind}{known.index(one):02}" for kind, known, one in zip(kinds, reagents, smiles, strict=True)]
        readings.append(((*labels, float(concentration), int(temperature)), -float(percent)))
    return _replayed([*kinds, "concentration", "temperature"], readings)


def crossed_barrel(_seed: int) -> Instance:
    """Minus the toughness of a printed structure, with three readings of each (Gongora et al. 2020)."""
    rows = read_rows("crossed_barrel.csv")[1:]
    readings = [((int(n), int(theta), float(r), float(t)), -float(toughness)) for n, theta, r, t, toughness in rows]
    return _replayed(["n", "theta", "r", "t"], readings)
