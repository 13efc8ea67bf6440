"""Bounded load and faults against real servers on loopback. docs/benchmarks/load.md has the method."""
