"""A search space as arrays: encoding, sampling and constraints. NumPy only, so the server can import it."""

from nextpoint.space.crowding import crowded
from nextpoint.space.cube import Space
from nextpoint.space.filling import check_satisfiable, fill, settled

__all__ = ["Space", "check_satisfiable", "crowded", "fill", "settled"]
