"""The measurements in docs/benchmarks/toolbox.md. Each module but `common` is a command."""
