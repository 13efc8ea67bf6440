"""Errors that a user can act on. The server raises the very classes that the client does."""

import errno

from nextpoint_client.errors import BadRequest as BadRequest
from nextpoint_client.errors import Busy as Busy
from nextpoint_client.errors import Conflict as Conflict
from nextpoint_client.errors import Fault as Fault
from nextpoint_client.errors import Forbidden as Forbidden
from nextpoint_client.errors import Invalid as Invalid
from nextpoint_client.errors import NextpointError as NextpointError
from nextpoint_client.errors import NotFound as NotFound
from nextpoint_client.errors import OutsideSpace as OutsideSpace
from nextpoint_client.errors import TooLarge as TooLarge
from nextpoint_client.errors import Unauthenticated as Unauthenticated
from nextpoint_client.errors import Unavailable as Unavailable
from nextpoint_client.errors import pointer as pointer


def full_disk(error: Exception) -> Unavailable | None:
    """The reply for a write that found no room, or None for any other error."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Unavailable(f"The server's disk is full ({error.strerror}). Try again once it has room.")
    return None
