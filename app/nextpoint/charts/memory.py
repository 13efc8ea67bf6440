"""Whether this process may start V8, with which vl-convert draws images and bundles Vega."""

import sys

from nextpoint.errors import Conflict

# V8 reserves 64 GiB without touching them, and ends the whole process where it cannot. The rest is for Python.
ADDRESS_SPACE_GIB = 68


def check_address_space() -> None:
    if sys.platform == "win32":
        return
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY and limit < ADDRESS_SPACE_GIB * 2**30:
        raise Conflict(
            f"Drawing needs {ADDRESS_SPACE_GIB} GiB of address space, though little memory, and the limit is "
            f"{limit / 2**30:.3g} GiB (ulimit -v, LimitAS or h_vmem). Lift it and limit memory instead, or take the "
            "chart as .json."
        )
