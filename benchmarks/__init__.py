"""Measurements of nextpoint beside its peers. Each is a command: `python -m benchmarks.NAME --help`."""
