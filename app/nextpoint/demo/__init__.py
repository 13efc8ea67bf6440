"""Small experiments that really run, through the client as any worker would."""

from collections.abc import Callable

from nextpoint.demo import formulas, network
from nextpoint_client import Client

STEPS = {
    "Tuning a small network on four workers": network.tune,
    "Calibrating an overfitted network": network.calibrate,
    "Trading a beam's mass against its deflection": formulas.design_beam,
    "Integrating a model's evidence": formulas.integrate_evidence,
    "Starting a simulated reaction, to go on with by hand": formulas.start_reaction,
}


def fill(url: str, say: Callable[[str], None]) -> None:
    with Client(url, connect_seconds=60) as client:
        for number, (doing, step) in enumerate(STEPS.items(), start=1):
            say(f"{number}/{len(STEPS)} {doing}")
            step(client)
