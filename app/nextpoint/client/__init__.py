"""The Python client. It speaks HTTP and imports nothing of the server."""

from nextpoint.client.client import Client
from nextpoint.client.definitions import read_definition
from nextpoint.client.experiment import Experiment
from nextpoint.client.readings import Status
from nextpoint.client.transport import Unreachable
from nextpoint.client.trial import Asked, Best, Imported, Trial

__all__ = ["Asked", "Best", "Client", "Experiment", "Imported", "Status", "Trial", "Unreachable", "read_definition"]
