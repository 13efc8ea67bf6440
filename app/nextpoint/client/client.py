"""The way in: a server, and the resources on it."""

from typing import Self

from nextpoint.client.transport import Transport


class Client:
    """A nextpoint server.

    `url` and `token` default to NEXTPOINT_URL (or http://127.0.0.1:8000) and NEXTPOINT_TOKEN. A server that has
    answered once is tried again for `retry_seconds` (600); one that never has, for `connect_seconds` (3).
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_seconds: float | None = None,
        connect_seconds: float | None = None,
    ) -> None:
        self.transport = Transport(url, token, retry_seconds=retry_seconds, connect_seconds=connect_seconds)

    def __repr__(self) -> str:
        return f"Client({self.transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()
