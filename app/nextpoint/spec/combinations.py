"""Which settings work together. The rest is refused when an experiment is created or edited."""

from nextpoint.spec.definition import Definition


def check_combination(definition: Definition) -> None:
    """Raises Invalid with the reason."""
