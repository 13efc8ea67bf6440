"""The server's settings. Each is also a `NEXTPOINT_*` environment variable."""

import os
import re
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

DEFAULT_PORT = 8000


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NEXTPOINT_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    root_path: str = ""
    """The path under which a proxy shows the server, such as /nextpoint."""
    database: str = "sqlite:///nextpoint.db"

    open: bool = False
    """Ask for no token, whatever the address."""
    require_token: bool = False
    """Ask for a token on loopback too, as behind a proxy."""
    allowed_hosts: Annotated[list[str], NoDecode] = []
    """Host names, besides loopback's, under which a loopback server without tokens may be reached."""

    compute_processes: int = Field(min(max(os.cpu_count() or 1, 3), 4), ge=1, le=256)
    """The most jobs that make suggestions at once, here or on Dask. One experiment takes two at most."""
    read_processes: int = Field(1, ge=1, le=256)
    upload_processes: int = Field(1, ge=1, le=256)
    warm_up: bool = True
    """Start the first compute processes with the server, not on first use."""
    dask_scheduler: str | None = None
    """The address of a Dask scheduler, such as tcp://scheduler:8786, whose workers then do the model work."""
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    job_seconds: float = Field(120, gt=0)
    """A job of model work that runs longer is ended."""
    reserve: int = Field(4, ge=0, le=256)
    """Suggestions kept ready for asks that do not wait."""
    max_waiting_asks: int = Field(4096, ge=1)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "text", "json"] = "auto"

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: object) -> object:
        """Kubernetes sets NEXTPOINT_PORT=tcp://ADDRESS:PORT for a Service named nextpoint: its port, not ours."""
        return DEFAULT_PORT if str(value).startswith(("tcp://", "udp://", "sctp://")) else value

    @field_validator("root_path")
    @classmethod
    def _tidy_path(cls, value: str) -> str:
        segments = [segment for segment in value.split("/") if segment]
        if not all(re.fullmatch(r"(?!\.+$)[\w.~@-]+", segment, re.ASCII) for segment in segments):
            raise ValueError("give only a path, such as /nextpoint")
        return "".join(f"/{segment}" for segment in segments)

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, value: str | list[str]) -> list[str]:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @property
    def needs_token(self) -> bool:
        return self.require_token or not (self.open or is_loopback(self.host))
