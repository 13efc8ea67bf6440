"""The measurements in docs/benchmarks/toolbox.md. Each module but `common` and `problems` is a command."""
