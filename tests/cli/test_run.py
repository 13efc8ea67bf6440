"""`nextpoint run`, with real commands."""

import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from nextpoint.errors import Invalid
from nextpoint_client.cli.run.output import Printed
from nextpoint_client.cli.template import Template
from tests.api.calls import X
from tests.servers import wait_until


@pytest.fixture
def run(nextpoint, name):
    """Runs a shell script, whose arguments follow it."""
    return lambda script, *words, options=(), code=0: nextpoint(
        "run", name, "--wait", 0, *options, "--", "sh", "-c", script, "sh", *words, code=code
    )


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_run_at_once_and_keep_to_the_budget(run, create):
    experiment = create(X, max_trials=7)
    meet = 'touch slot-$NEXTPOINT_SLOT; until [ "$(ls | wc -l)" -eq 4 ]; do sleep 0.05; done; echo "$2"; echo done'
    run(meet, "--x", "{x}", options=["--workers", 4, "--timeout", 100])
    history = experiment.history()
    assert [trial.values["value"] for trial in history] == [trial.parameters["x"] for trial in history]
    assert len(history) == 7 and len({trial.worker for trial in history}) == 4


def test_values_never_meet_a_shell(run, create):
    texts = ["$(touch hit); `touch hit`", "two  words", "{trial}", "*"]
    create({"name": "text", "type": "categorical", "values": texts})
    run('printf "%s\\n" "$1" >> seen; echo 1', "{text}")
    assert sorted(Path("seen").read_text().splitlines()) == sorted(texts) and not Path("hit").exists()


@pytest.mark.parametrize(
    "script, options, reason",
    [
        ("echo 1; echo out of memory >&2; exit 3", [], "the command exited with 3\nout of memory"),
        ("echo loss: 1", [], "printed no number for value"),
        ("echo nan", [], "value is nan"),
        ("kill -KILL $$", [], "signal 9"),
        ("exec sleep 100", ["--timeout", 0.2], "ran for over 0.2 s"),
    ],
)
def test_a_broken_command_fails_its_trials_and_ends_the_run(run, create, script, options, reason):
    experiment = create(X)
    assert "2 trials in a row failed" in run(script, options=["--max-failures", 2, *options], code=1).err
    assert [reason in trial.reason for trial in experiment.history("failed")] == [True, True]


def test_a_pattern_reads_an_unchanged_log(run, create):
    experiment = create(X, objectives=[{"name": "loss"}])
    log = "echo 'epoch 1 loss=0.9'; printf 'epoch 2 loss=4e-1\\r'"
    run(log, options=["--trials", 1, "--pattern", r"epoch (?P<step>\d+) loss=(?P<loss>\S+)"])
    assert experiment.trial(0).values == {"loss": 0.4} and len(experiment.curves()[0].reports) == 2


def test_a_stopped_trial_ends_its_command(run, create):
    experiment = create(X, early_stopping={"kind": "median", "min_trials": 1})
    run("""echo '{"step": 1, "value": {trial}}'; [ {trial} = 0 ] || exec sleep 1000""", options=["--trials", 2])
    assert [trial.state for trial in experiment.history()] == ["completed", "stopped"]


@pytest.mark.parametrize("number, state", [(signal.SIGINT, "abandoned"), (signal.SIGKILL, "running")])
def test_no_command_outlives_the_run(server, create, name, tmp_path, number, state):
    experiment = create(X)
    script = "sleep 1000 & echo $! > {slot}.pid; echo started; wait"
    command = ["run", name, "--url", server.url, "--wait", "0", "--workers", "2", "--", "sh", "-c", script]
    with subprocess.Popen(
        [sys.executable, "-m", "nextpoint", *command],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        # A test run in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        # The run passes output on only once it has the command in hand.
        assert [running.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
        running.send_signal(number)
    wait_until(lambda: all(is_gone(int(file.read_text())) for file in tmp_path.glob("*.pid")))
    assert [trial.state for trial in experiment.history()] == [state] * 2
    assert running.returncode == (130 if number == signal.SIGINT else -9)


def test_an_inactive_parameter_takes_its_flag_along():
    words = ["train", "--momentum", "{momentum}", "--m={momentum}", "--lr", "{lr}", '{"other": 1}']
    filled = Template(["lr", "momentum"]).fill_command(words, {"lr": -1e-5})
    assert filled == ["train", "--lr", "-0.00001", '{"other": 1}']


def test_what_counts_as_a_result():
    printed = Printed(["loss", "size"], None)
    for line in ('{"loss": 9, "size": 3, "cost": 4}', "\x1b[32m0.5\x1b[0m", '{"level": "info", "pid": 7}', "{", "ok"):
        assert printed.read(line) is None
    assert (printed.values, printed.cost) == ({"loss": 0.5, "size": 3}, 4)
    printed.read('{"loss": null}')
    assert math.isnan(printed.values["loss"])


def test_null_and_lists_go_to_a_command_and_come_from_one(nextpoint, run, create, name):
    create({"name": "layers", "type": "categorical", "values": [None, [64, 64], ["a", "b"]]})
    for typed in ("null", "[64, 64]", "[a,b]"):
        nextpoint("enqueue", name, f"layers={typed}")
    run('echo "$1" >> seen; echo 1', "{layers}")
    assert Path("seen").read_text().split() == ["null", "[64,64]", '["a","b"]']
    assert all(each in nextpoint("trials", name).out for each in ("null", "[64, 64]", "[a, b]"))
    assert "null, [64, 64], [a, b]" in nextpoint("show", name).out


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """Prints what Slurm's does, and runs nothing."""
    program = tmp_path / "sbatch"
    program.write_text('#!/bin/sh\n[ "$1" = --parsable ] && echo 4711 || echo Submitted batch job 4711\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    "script, options",
    [
        ("sbatch job.sh", []),
        ("sbatch --parsable job.sh", []),
        ("sbatch job.sh", ["--pattern", r"([\d.]+)"]),
        ("echo Submitted batch job 4711; echo 4711", []),
        ("echo 12:30 submit: $(sbatch job.sh)", ["--pattern", r"([\d.]+)"]),
    ],
)
def test_a_job_number_is_no_result(run, create, sbatch, script, options):
    experiment = create(X)
    assert "submitted job 4711 and gave no result" in run(script, options=options, code=1).err
    assert [(trial.state, trial.values) for trial in experiment.history()] == [("abandoned", None)]
    assert experiment.trial(0).tell(0.3).state == "completed"


def test_a_result_may_follow_a_job_number_and_a_lone_number_is_doubted(run, create, sbatch):
    experiment = create(X)
    assert "warning" not in run("sbatch --parsable --wait job.sh; echo 12", options=["--trials", 1]).err
    assert run("echo 4712", options=["--trials", 2]).err.count("took the line 4712 for value") == 1
    assert "took the line 4713" in run("echo 4713", options=["--trials", 1, "--pattern", r"([\d.]+)"]).err
    run("""echo '{"value": 5, "job": "Submitted batch job 4711"}'""", options=["--trials", 1])
    assert [trial.values["value"] for trial in experiment.history()] == [12, 4712, 4712, 4713, 5]


@pytest.mark.parametrize(
    "told, then, state",
    [
        ('{"value": 7}', "true", "completed"),
        ('{"value": 7}', "echo 8", "completed"),
        ('{"value": 7}', "exit 1", "completed"),
        ('{"state": "failed"}', "echo 8", "failed"),
        ('{"state": "abandoned"}', "true", "abandoned"),
    ],
)
def test_what_a_command_tells_itself_stands(run, create, caplog, told, then, state):
    experiment = create(X)
    url = "$NEXTPOINT_URL/v1/experiments/$NEXTPOINT_EXPERIMENT/trials/$NEXTPOINT_TRIAL/tell"
    run(f'curl -s -o /dev/null "{url}" -d "$1"; {then}', told, options=["--trials", 2])
    values = {"value": 7} if state == "completed" else None
    assert [(trial.state, trial.values) for trial in experiment.history()] == [(state, values)] * 2
    assert "was not told" not in caplog.text


@pytest.mark.parametrize(
    "word",
    ["{rate}", "--lr={rl}", "model.lr={rate}", "train --lr {rate}", "out/{trail}.log", "a{LR}", "a{lr:.3f}", "{ lr }"],
)
def test_a_misspelt_placeholder_is_refused(word):
    with pytest.raises(Invalid, match="is not a placeholder"):
        Template(["trial", "lr"]).check([word])


def test_other_languages_braces_are_no_placeholders():
    words = ["{print}", "{print $1}", "${LR}", "{}", "{1}", "{a,b}", '{"lr": {lr}}', "print(f'{total}')", "{lr}"]
    assert Template(["lr"]).check(words) is None


def test_a_misspelt_placeholder_costs_no_trial(nextpoint, run, create, name):
    experiment = create(X)
    assert "did you mean {x}?" in run("echo 1", "{X}", code=1).err
    assert "{y} is not a placeholder" in nextpoint("ask", name, "--template", "{trial} {y}", code=1).err
    assert experiment.history() == []
    assert "{y}" in run('echo "$1"; echo 1', "{y}", options=["--trials", 1, "--literal", "y"]).out
