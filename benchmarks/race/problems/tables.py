"""Real experiments replayed from published tables, which are kept outside the project."""

import csv
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race.problems.base import Instance, Parameters, Point, UnavailableError

FOLDER = Path(os.environ.get("NEXTPOINT_SHARED_DATA", Path(__file__).parents[4] / "shared" / "data"))


def read_rows(name: str) -> list[list[str]]:
    path = FOLDER / name
    if not path.exists():
        raise UnavailableError(f"{name} is not in {FOLDER}; set NEXTPOINT_SHARED_DATA to its folder")
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


def _grid(names: list[str], designs: list[tuple[Any, ...]]) -> Parameters:
    return [
        {
            "name": name,
            "type": "categorical" if isinstance(column[0], str) else "ordinal",
            "values": sorted(set(column)),
        }
        for name, column in zip(names, zip(*designs, strict=True), strict=True)
    ]


def _complete(names: list[str], table: dict[tuple[Any, ...], float]) -> Instance:
    return Instance(
        _grid(names, list(table)),
        lambda point: table[tuple(point[name] for name in names)],
        min(table.values()),
    )


def lda_on_grid(_seed: int) -> Instance:
    """Perplexity of online LDA (Snoek et al. 2012)."""
    rows = [[float(cell) for cell in row] for row in read_rows("lda_on_grid.csv")]
    table = {(kappa, int(tau), int(size)): perplexity for kappa, tau, size, perplexity, _ in rows}
    return _complete(["kappa", "tau", "minibatch"], table)


def direct_arylation(_seed: int) -> Instance:
    """Minus the yield of a reaction (Shields et al. 2021). Reagents are numbered in order of their SMILES."""
    rows = read_rows("direct_arylation.csv")[1:]
    kinds = ["base", "ligand", "solvent"]
    reagents = [sorted({row[column] for row in rows}) for column in (1, 2, 3)]
    table = {}
    for _, *smiles, concentration, temperature, percent in rows:
        labels = [f"{kind}{known.index(one):02}" for kind, known, one in zip(kinds, reagents, smiles, strict=True)]
        table[(*labels, float(concentration), int(temperature))] = -float(percent)
    return _complete([*kinds, "concentration", "temperature"], table)


def crossed_barrel(_seed: int) -> Instance:
    """Minus the toughness of a printed structure (Gongora et al. 2020).

    A measurement is one of a design's three readings, and its true value is their mean. A design that was
    not measured takes the nearest one that was, with each side scaled to 1.
    """
    names = ["n", "theta", "r", "t"]
    measured = defaultdict(list)
    for n, theta, r, t, toughness in read_rows("crossed_barrel.csv")[1:]:
        measured[int(n), int(theta), float(r), float(t)].append(-float(toughness))
    designs, readings = np.array(list(measured)), np.array(list(measured.values()))
    sides = np.ptp(designs, axis=0)

    def nearest(point: Point) -> np.ndarray:
        offsets = (designs - [point[name] for name in names]) / sides
        # Rounded so that a tie goes to the earlier row on every machine.
        return readings[(offsets**2).sum(axis=1).round(9).argmin()]

    return Instance(
        _grid(names, list(measured)),
        lambda point: nearest(point).mean(),
        float(readings.mean(axis=1).min()),
        lambda point, rng: rng.choice(nearest(point)) - nearest(point).mean(),
    )
