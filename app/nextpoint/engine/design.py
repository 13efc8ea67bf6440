"""The starting design: the centre of the space, then a scrambled Sobol sequence."""

import numpy as np
from torch.quasirandom import SobolEngine

from nextpoint.engine.acquisition.guesses import guessed
from nextpoint.engine.models.fitted import Models
from nextpoint.engine.models.outcome import seeded
from nextpoint.space import Space
from nextpoint.space.axes import Array
from nextpoint.spec.base import Point

# With several workers the design is handed out before much is known, and a model takes over from this many results.
LEAST_RESULTS = 3
# The model takes over at once when the relatives are this likely to be of use.
TRUSTED = 0.8
# A design that goes on for long widens to the whole space by this many points.
FULL_WIDTH_FROM = 16
# How far the points lie towards the cheap end of a fidelity. Several levels show how bias and cost change.
FIDELITIES = (1.0, 0.75, 1.0, 0.5, 1.0, 0.75, 1.0, 1.0)


def is_over(models: Models, taken: int, *, last_trial: bool) -> bool:
    definition, history, size = models.definition, models.history, models.method.design.size
    fewest = min(len(models.results.get(metric, ())) for metric in definition.required_metrics)
    # Where most trials fail, a single result is enough to start steering by.
    if fewest and len(history.failed) >= size - 1:
        return True
    # A stopping rule may let few trials finish, and the model learns from the others too.
    ended = fewest + len(history.stopped) if fewest and definition.early_stopping else fewest
    return ended >= LEAST_RESULTS and (taken >= size or (last_trial and bool(models.fidelity)) or _is_guided(models))


def _is_guided(models: Models) -> bool:
    """Whether the relatives rank the first results well. Results at different fidelities do not compare."""
    return not models.fidelity and sum(each.trust > TRUSTED for each in models.guides) == len(models.objectives)


def design_rows(models: Models, space: Space, taken: list[Point], *, last_trial: bool) -> Array:
    """Legal rows for the design's point at this index, the best first. With none, a space-filling one is taken."""
    index = len(taken)
    fidelity, embedding, rng = models.fidelity, models.embedding, seeded(models.definition.seed or 0, index)
    if fidelity and fidelity.name not in space.fixed:
        space = space.holding({fidelity.name: fidelity.value(0 if last_trial else FIDELITIES[index % len(FIDELITIES)])})
    # While every trial fails, the points that fill the space reach its edges sooner.
    if models.history.failed and not models.results and not fidelity:
        return np.empty((0, space.width))
    inner = embedding.holding(space) if embedding else space
    rows = _sobol_row(inner, index)
    share = np.interp(index, [models.method.design.size, FULL_WIDTH_FROM], [models.method.design.share, 1])
    # On a logarithmic or a short scale the best value is as often at an end as not.
    plain = inner.continuous & inner.mask([axis for axis in inner.free if not getattr(axis.parameter, "log", False)])
    rows = np.vstack([inner.legal(np.where(plain, 0.5 + share * (rows - 0.5), rows)), rows])
    if fidelity or embedding:
        # Spare rows keep to the fidelity and the subspace, where the first is ruled out.
        rows = np.vstack([rows, inner.sample(16, rng)])
    rows = embedding.lifted(rows, space) if embedding else rows
    if index < models.method.design.related_best and (guides := models.guides):
        rows = np.vstack([guides[index % len(guides)].first_rows(space, space.encode(taken)), rows])
    if "guesses" in models.method.weights:
        rows = np.vstack([_at_guesses(space, rows, taken, rng), rows])
    return rows


def _at_guesses(space: Space, rows: Array, taken: list[Point], rng: np.random.Generator) -> Array:
    """Until a trial has them: start points, old results and fallbacks may come before the design.

    Guesses that break a rule give way to the nearest legal point, in the first trial only.
    """
    held = guessed(space)
    guesses = {name: value for name, value in held.fixed.items() if name not in space.fixed}
    if taken and Space(space.definition, guesses).contains(space.encode(taken)).any():
        return rows[:0]
    nearest = rows[:0] if taken else space.legal(held.snapped(rows))
    return np.vstack([held.legal(rows), held.sample(16, rng), nearest])


def _sobol_row(space: Space, index: int) -> Array:
    """No row where it breaks a constraint."""
    sobol = SobolEngine(len(space.axes), scramble=True, seed=space.definition.seed or 0).fast_forward(index)
    row = space.spread(np.minimum(sobol.draw().double().numpy(), 1 - 1e-9))
    return space.legal(np.where(space.ordered, 0.5, row)) if index == 0 else row[space.contains(row)]
