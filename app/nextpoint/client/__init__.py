"""The Python client. It speaks HTTP and imports nothing of the server."""

from nextpoint.client.client import Client

__all__ = ["Client"]
