"""Which settings work together. The rest is refused when an experiment is created or edited."""

from nextpoint.spec.definition import Definition
from nextpoint.spec.fidelity_rules import check_fidelity_and_transfer
from nextpoint.spec.goal_rules import check_goals
from nextpoint.spec.integrals import check_integrable
from nextpoint.spec.toolbox_rules import check_toolbox


def check_combination(definition: Definition) -> None:
    """Raises Invalid with the reason."""
    if definition.integral:
        check_integrable(definition)
    check_toolbox(definition)
    check_goals(definition)
    check_fidelity_and_transfer(definition)
