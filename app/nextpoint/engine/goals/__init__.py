"""Experiments with several objectives, outcome constraints, or both."""

from nextpoint.engine.goals.base import UnderConstraints
from nextpoint.engine.goals.one import OneObjective
from nextpoint.engine.goals.several import SeveralObjectives
from nextpoint.spec.work import Snapshot


def planner_for(snapshot: Snapshot) -> UnderConstraints:
    return SeveralObjectives(snapshot) if snapshot.definition.objectives[1:] else OneObjective(snapshot)
