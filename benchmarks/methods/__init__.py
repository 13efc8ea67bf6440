"""The measurements in docs/benchmarks/methods.md. Each module but `common` and `problems` is a command."""
