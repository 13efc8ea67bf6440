"""Times uploaded predictions through real HTTP, beside scikit-learn and MAPIE in process.

steps    upload Parquet, score, fit a temperature, fit a conformal predictor; time and memory by size
predict  one row, beside /healthz
asks     from a tell to the next suggestion, with and without large uploads beside it

Memory is read from /proc, so this needs Linux.
"""

import argparse
import json
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from mapie.metrics.calibration import expected_calibration_error
from scipy.special import softmax
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from benchmarks.markdown import print_table
from benchmarks.server import ServedExperiment, Server, serve, wait_for_rest
from nextpoint import Client
from nextpoint.service import access
from nextpoint.store.database import Database

STEPS = ["upload", "scores", "temperature", "conformal"]
NAME = "benchmark"
WARM_UP_ROWS = 1000
PREDICTIONS = 500

Send = Callable[[str, str, bytes | None], int]
"""Makes a request, and gives its status."""
Steps = Iterator[dict[str, float]]
"""Does one step at a time, and yields its figures."""


class Size(NamedTuple):
    rows: int
    classes: int

    @classmethod
    def parse(cls, text: str) -> "Size":
        return cls(*map(int, text.split("x")))

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.classes:,}"


class Given(ClassifierMixin, BaseEstimator):
    """A model whose inputs are its probabilities, since both peers want an estimator."""

    def fit(self, probabilities: np.ndarray, labels: np.ndarray) -> "Given":
        self.classes_ = np.arange(probabilities.shape[1])
        return self

    def predict_proba(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def predict(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)


def write_file(size: Size, folder: Path) -> Path:
    """An overconfident model: a temperature of 2 repairs it."""
    if (path := folder / f"{size}.parquet").exists():
        return path
    random = np.random.default_rng(0)
    logits = 1.5 * random.standard_normal(size)
    labels = (softmax(logits, axis=1).cumsum(axis=1)[:, :-1] < random.random((size.rows, 1))).sum(axis=1)
    frame = pd.DataFrame(softmax(2 * logits, axis=1)).add_prefix("p_")
    pd.concat([pd.Series(labels, name="label"), frame], axis=1).to_parquet(path)
    return path


def ours(client: Client, file: Path) -> Steps:
    yield {"rows": client.predictions.upload(NAME, file).rows}
    scores = client.predictions.calibration(NAME).raw
    yield {name: scores[name] for name in ("accuracy", "log_loss", "brier_sum", "ece", "classwise_ece")}
    yield client.calibrators.fit(NAME, NAME, method="temperature").parameters
    yield {"threshold": client.conformal.fit(NAME, NAME, alpha=0.1, score="lac").raw["threshold"]}


def peers(file: Path) -> Steps:
    frame = pd.read_parquet(file)
    labels, probabilities = frame.pop("label").to_numpy(), frame.to_numpy()
    yield {"rows": len(labels)}

    model = Given().fit(probabilities, labels)
    predicted = model.predict(probabilities)
    bins = 16  # MAPIE makes one fewer than it is asked for.
    yield {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "log_loss": metrics.log_loss(labels, probabilities, labels=model.classes_),
        "brier_sum": metrics.brier_score_loss(labels, probabilities, labels=model.classes_),
        "ece": expected_calibration_error(predicted == labels, probabilities, bins),
        "classwise_ece": expected_calibration_error(labels, probabilities, bins, classwise=True, class_labels=labels),
    }

    # One split of every row, which spares it the folds that a frozen model has no use for.
    rows = np.arange(len(labels))
    calibrated = CalibratedClassifierCV(FrozenEstimator(model), method="temperature", cv=[(rows[:1], rows)])
    yield {"temperature": 1 / calibrated.fit(probabilities, labels).calibrated_classifiers_[0].calibrators[0].beta_}

    conformal = SplitConformalClassifier(model, confidence_level=0.9).conformalize(probabilities, labels)
    conformal.predict_set(probabilities[:1])  # MAPIE finds its threshold only now.
    yield {"threshold": conformal._mapie_classifier.quantiles_[0]}


def timed(steps: Steps) -> tuple[list[float], dict[str, float]]:
    """Each step's seconds and their total; and the figures."""
    marks, figures = [time.perf_counter()], {}
    for found in steps:
        marks.append(time.perf_counter())
        figures |= found
    return [*np.diff(marks), marks[-1] - marks[0]], figures


def peak_bytes(server: Server) -> list[int]:
    """Each process's highest resident size so far."""
    processes = [server.process, *server.process.children(recursive=True)]
    statuses = [Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8") for process in processes]
    return [1024 * int(peak) for status in statuses for peak in re.findall(r"VmHWM:\s*(\d+)", status)]


def counted_twice(server: Server) -> int:
    """Bytes of libraries that several processes share, and that a sum of their resident sizes holds more than once."""
    sizes = defaultdict(list)
    for process in [server.process, *server.process.children(recursive=True)]:
        for mapped in process.memory_maps():
            sizes[mapped.path].append(mapped.rss - mapped.anonymous)
    return sum(sum(copies) - max(copies) for copies in sizes.values())


def compare(server: Server, client: Client, file: Path, repeats: int) -> list[float]:
    """Prints the steps beside the peers', and returns our seconds."""
    own, theirs = [], []
    for _ in range(repeats):
        wait_for_rest(server)
        own.append(timed(ours(client, file)))
        wait_for_rest(server)
        theirs.append(timed(peers(file)))
    seconds = [np.median([run[0] for run in runs], axis=0) for runs in (own, theirs)]
    rows = [
        [step, f"{a:.2f} s", f"{b:.2f} s", f"{a / b:.2f}"]
        for step, a, b in zip([*STEPS, "total"], *seconds, strict=True)
    ]
    peer = f"scikit-learn {version('scikit-learn')}, MAPIE {version('mapie')}"
    print_table(f"{file.stem}, median of {repeats}", ["step", "nextpoint", peer, "ratio"], rows)
    figures = [[name, f"{value:.8g}", f"{theirs[0][1][name]:.8g}"] for name, value in own[0][1].items()]
    print_table("The answers", ["figure", "nextpoint", "peers"], figures)
    return list(seconds[0])


def steps(server: Server, client: Client, files: Callable[[Size], Path], options: argparse.Namespace) -> None:
    rows = []
    for size in sorted({options.size, *options.other_sizes}, key=np.prod):  # Peaks only ever rise.
        file = files(size)
        wait_for_rest(server)
        is_compared = size == options.size
        seconds = compare(server, client, file, options.repeats) if is_compared else timed(ours(client, file))[0]
        peaks = peak_bytes(server)
        memory = [f"{count / 1e9:.2f} GB" for count in (max(peaks), sum(peaks) - counted_twice(server), sum(peaks))]
        rows.append([size, *(f"{each:.2f} s" for each in seconds), *memory])
    print_table("By size", ["rows x classes", *STEPS, "total", "largest process", "all processes", "plain sum"], rows)


def predict(server: Server, client: Client, files: Callable[[Size], Path], options: argparse.Namespace) -> None:
    client.predictions.upload(NAME, files(Size(10_000, options.size.classes)))
    cases: dict[str, dict[str, Any]] = {
        "`lac`": {},
        "`lac`, while models refit": {},
        "`lac`, with a token": {},
        "`aps` after a temperature": {"score": "aps", "calibrator": "small"},
        "`lac`, remembered": {"remember": True},
    }
    rows = []
    for title, settings in cases.items():
        client.conformal.fit(NAME, NAME, **settings)
        wait_for_rest(server)
        headers = {"Authorization": f"Bearer {_new_token(server)}"} if "token" in title else {}
        with _refitting(server, client) if "refit" in title else nullcontext():
            medians = [_beside_health(send, options.size.classes) for send in _senders(server, headers)]
        rows.append([title, *(f"{1000 * own:.2f} / {1000 * bare:.2f} ms = {own / bare:.2f}" for own, bare in medians)])
    print_table("`predict` for one row over `/healthz`, medians of turns", ["predictor", "httpx", "http.client"], rows)


def _senders(server: Server, headers: dict[str, str]) -> Iterator[Send]:
    """A usual client, and one so light that little but the server is timed."""
    yield lambda method, path, body: server.http.request(method, path, content=body, headers=headers).status_code
    with closing(HTTPConnection(server.http.base_url.host, server.http.base_url.port)) as connection:

        def send(method: str, path: str, body: bytes | None) -> int:
            connection.request(method, path, body, headers)
            (reply := connection.getresponse()).read()
            return reply.status

        yield send


def _beside_health(send: Send, classes: int) -> np.ndarray:
    seconds = []
    for index, row in enumerate(np.random.default_rng(0).dirichlet(np.ones(classes), (PREDICTIONS, 1)).tolist()):
        body = json.dumps({"probabilities": row, "ids": [index]}).encode()
        for request in ("POST", f"/v1/conformal/{NAME}/predict", body), ("GET", "/healthz", None):
            start = time.perf_counter()
            status = send(*request)
            seconds.append(time.perf_counter() - start)
            assert status == 200
    return np.median(np.reshape(seconds, (-1, 2)), axis=0)


def _new_token(server: Server) -> str:
    with closing(Database(server.process.cmdline()[-1])) as database, database.write() as tx:
        return access.create_token(tx, NAME, "runner")


@contextmanager
def _refitting(server: Server, client: Client) -> Iterator[None]:
    """Meanwhile an experiment's model and another conformal predictor are fitted again and again, in turns."""
    experiment = ServedExperiment(server, [{"name": "x", "type": "float", "low": 0, "high": 1}], 0)
    experiment.add([({"x": x}, np.sin(9 * x)) for x in np.linspace(0, 1, 50).tolist()])
    is_done = threading.Event()

    def refit() -> None:
        ((trial, point),) = experiment.ask(1).items()
        experiment.tell(trial, np.sin(9 * point["x"]))
        client.conformal.fit("other", NAME)

    def keep_refitting() -> None:
        while not is_done.is_set():
            refit()

    refit()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(keep_refitting)
        try:
            yield
        finally:
            is_done.set()
        running.result()


def asks(server: Server, client: Client, files: Callable[[Size], Path], options: argparse.Namespace) -> None:
    names, file = "abcdef", files(options.size)
    experiment = ServedExperiment(server, [{"name": name, "type": "float", "low": 0, "high": 1} for name in names], 0)

    def loss(point: dict[str, Any]) -> float:
        return sum(np.sin(5 * value) for value in point.values())

    points = [dict(zip(names, row, strict=True)) for row in np.random.default_rng(0).random((50, 6)).tolist()]
    experiment.add([(point, loss(point)) for point in points])
    trials = experiment.ask(1)

    def round_seconds() -> float:
        nonlocal trials
        ((trial, point),) = trials.items()
        start = time.perf_counter()
        experiment.tell(trial, loss(point))
        trials = experiment.ask(1)
        return time.perf_counter() - start

    wait_for_rest(server)
    alone, beside = [round_seconds() for _ in range(30)], []
    with ThreadPoolExecutor(1) as thread:
        uploading = thread.submit(lambda: [client.predictions.upload(NAME, file) for _ in range(5)])
        while not uploading.done():
            beside.append(round_seconds())
        uploading.result()
    rows = [["alone", *_spread(alone)], [f"beside five uploads of {options.size}", *_spread(beside)]]
    print_table("From a tell to the next suggestion", ["", *_SPREAD], rows)


_SPREAD = ["calls", "median", "99th percentile", "longest"]


def _spread(seconds: list[float]) -> list[str]:
    figures = (median(seconds), np.quantile(seconds, 0.99), max(seconds))
    return [f"{len(seconds):,}", *(f"{1000 * each:.1f} ms" for each in figures)]


def main() -> None:
    parts = {part.__name__: part for part in (steps, predict, asks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--size", type=Size.parse, default="1000000x10", help="ROWSxCLASSES, beside the peers")
    others = [Size(250_000, 10), Size(4_000_000, 10), Size(50_000, 1000)]
    parser.add_argument("--other-sizes", type=Size.parse, nargs="*", default=others)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--files", type=Path, help="a folder that keeps the generated files for the next run")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, serve() as server, Client(str(server.http.base_url)) as client:
        files = partial(write_file, folder=options.files or Path(folder))
        # Neither side is timed on its imports.
        small = files(Size(WARM_UP_ROWS, options.size.classes))
        timed(ours(client, small))
        timed(peers(small))
        client.calibrators.fit("small", NAME, method="temperature")
        wait_for_rest(server)
        resident, twice = server.resident_bytes() / 1e9, counted_twice(server) / 1e9
        print(f"At rest, all processes hold {resident - twice:.2f} GB; the plain sum is {resident:.2f} GB.")
        for name in options.parts:
            parts[name](server, client, files, options)


if __name__ == "__main__":
    main()
