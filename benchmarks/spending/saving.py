"""The command line that these benchmarks share, and their saved runs."""

import argparse
import json
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits


def options(description: str | None, problems: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--problems", nargs="+", choices=problems, default=list(problems))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keeps each run, and skips those that it already has")
    chosen = parser.parse_args()
    chosen.out = chosen.out or Path(tempfile.mkdtemp(prefix="nextpoint-"))
    chosen.seeds = range(chosen.first_seed, chosen.first_seed + chosen.seeds)
    return chosen


def saved(path: Path, run: Callable[..., Any], *arguments: Any) -> Any:
    """The run's JSON result, from this file if it exists."""
    if not path.exists():
        with threadpool_limits(1):
            text = json.dumps(run(*arguments))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return json.loads(path.read_text())
