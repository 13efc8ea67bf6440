"""The earlier home of `nextpoint_client.limits`."""

from nextpoint_client.limits import *  # noqa: F403
