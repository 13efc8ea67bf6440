"""Optimise a reaction in a new reactor, with the help of what was found in the old one.

Start `nextpoint serve` first.
"""

import math

import nextpoint


def old_reactor(temperature: float, minutes: float) -> float:
    """The yield, as a fraction."""
    return 0.8 * math.exp(-(((temperature - 95) / 30) ** 2) - math.log(minutes / 20) ** 2)


def new_reactor(temperature: float, minutes: float) -> float:
    """It runs 6 degrees cooler than its dial says, and its yield is in per cent."""
    return 110 * old_reactor(temperature - 6, minutes)


def space(hottest: float) -> list[dict]:
    return [
        {"name": "temperature", "type": "float", "low": 20, "high": hottest},
        {"name": "minutes", "type": "float", "low": 1, "high": 600, "log": True},
    ]


client = nextpoint.Client()
settings = {"objectives": [{"name": "yield", "direction": "maximize"}], "seed": 0}
client.create_experiment("old-reactor", space(140), max_trials=16, **settings).optimize(old_reactor, progress=False)

alone = client.create_experiment("new-reactor-alone", space(240), max_trials=8, **settings)
helped = client.create_experiment("new-reactor", space(240), max_trials=8, related=["old-reactor"], **settings)
for label, experiment in {"alone": alone, "helped": helped}.items():
    best = experiment.optimize(new_reactor, progress=False).observed
    print(f"{label}: {best.values['yield']:.1f} of a possible 88 after 8 trials, at {best.parameters}")
print("correlation:", helped.model().related)
