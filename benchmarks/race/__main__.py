"""Run a method on the race's problems, or compare saved runs.

python -m benchmarks.race run nextpoint --label mine --half tune --budget 50 --out results
python -m benchmarks.race report mine --data results --by family
"""

import argparse
from pathlib import Path

from benchmarks.race import curves, report
from benchmarks.race.methods import METHODS
from benchmarks.race.problems import PROBLEMS
from benchmarks.race.runner import GIVEN, Job, run_missing

PEERS = ["ax", "optuna_gp", "optuna_tpe", "random"]


def _parser() -> argparse.ArgumentParser:
    subset = argparse.ArgumentParser(add_help=False)
    subset.add_argument("--suite", choices=["real", "synthetic"])
    subset.add_argument("--half", choices=["tune", "holdout"])
    subset.add_argument("--family", nargs="+", choices=sorted({each.family for each in PROBLEMS.values()}))
    subset.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS), metavar="NAME")
    subset.add_argument("--batch", nargs="+", type=int, default=[1, 8], help="points running at once")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", parents=[subset], help="do the runs not yet saved; start one per core")
    run.add_argument("method", choices=METHODS)
    run.add_argument("--label", help="the name to save under (default: the method's)")
    run.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    run.add_argument("--budget", type=int, default=100, help="evaluations per run")
    run.add_argument("--given", choices=GIVEN, default="", help="what the user knows beforehand")
    run.add_argument("--out", type=Path, default=curves.KEPT, help="default: the curves kept in the project")

    compare = commands.add_parser("report", parents=[subset], help="print one label's regret over others'")
    compare.add_argument("label")
    compare.add_argument("--against", nargs="+", default=PEERS, metavar="LABEL")
    compare.add_argument("--data", nargs="+", type=Path, default=[], help="folders besides the kept curves")
    compare.add_argument("--at", nargs="+", type=int, default=[20, 50, 100], help="numbers of evaluations")
    compare.add_argument("--by", nargs="*", choices=report.GROUPINGS, default=["half", "family"])
    compare.add_argument("--plot", type=Path, metavar="FOLDER", help="write race-batch-N.png there")
    return parser


def _run(options: argparse.Namespace, problems: list[str]) -> None:
    # Seed by seed, so that an interrupted race leaves a balanced set.
    jobs = [
        Job(options.method, options.label or options.method, problem, seed, batch, options.budget, options.given)
        for seed in options.seeds
        for batch in options.batch
        for problem in problems
    ]
    run_missing(jobs, options.out)


def _report(options: argparse.Namespace, problems: list[str]) -> None:
    folders = [curves.KEPT, *options.data]
    runs = {label: curves.load(folders, label) for label in [options.label, *options.against]}
    if missing := [label for label, saved in runs.items() if not saved]:
        raise SystemExit(f"no runs of {', '.join(missing)} in {', '.join(map(str, folders))}")
    for batch in options.batch:
        for at in options.at:
            report.print_ratios(options.label, runs, problems, batch=batch, at=at, by=options.by)
        if options.suite == "real":
            report.print_evaluations(options.label, runs, problems, batch=batch, by=options.by)
        if options.plot:
            options.plot.mkdir(parents=True, exist_ok=True)
            report.plot(runs, problems, batch=batch, path=options.plot / f"race-batch-{batch}.png")


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    problems = [
        name
        for name in options.problems
        if options.half in (None, PROBLEMS[name].half)
        and options.suite in (None, PROBLEMS[name].suite)
        and (not options.family or PROBLEMS[name].family in options.family)
    ]
    (_run if options.command == "run" else _report)(options, problems)


if __name__ == "__main__":
    main()
