"""The loop of BoTorch's tutorials: floats only, one point at a time, refitted from scratch each round."""

from typing import ClassVar

import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from botorch.utils.sampling import draw_sobol_samples
from gpytorch.mlls import ExactMarginalLogLikelihood

from benchmarks.race.problems import Parameters, Point

STARTING_POINTS = 10


class StockBoTorch:
    packages: ClassVar[tuple[str, ...]] = ("botorch", "gpytorch", "torch", "scipy")

    def __init__(self, parameters: Parameters, seed: int) -> None:
        if any(parameter["type"] != "float" or parameter.get("log") for parameter in parameters):
            raise ValueError("the stock BoTorch loop takes linear floats only")
        torch.manual_seed(seed)
        self._names = [parameter["name"] for parameter in parameters]
        self._bounds = torch.tensor([[p["low"], p["high"]] for p in parameters], dtype=torch.float64).T
        self._start = draw_sobol_samples(self._bounds, STARTING_POINTS, q=1, seed=seed)
        self._asked: list[Point] = []
        self._inputs: list[list[float]] = []
        self._gains: list[float] = []

    def ask(self, count: int) -> dict[int, Point]:
        if count != 1:
            raise ValueError("the stock BoTorch loop suggests one point at a time")
        seen = len(self._gains)
        candidate = self._start[seen] if seen < STARTING_POINTS else self._fit_and_search()
        self._asked.append(dict(zip(self._names, candidate[0].tolist(), strict=True)))
        return {len(self._asked) - 1: self._asked[-1]}

    def tell(self, trial: int, value: float) -> None:
        self.add([(self._asked[trial], value)])

    def add(self, results: list[tuple[Point, float]]) -> None:
        self._inputs += [[point[name] for name in self._names] for point, _ in results]
        self._gains += [-value for _, value in results]

    def _fit_and_search(self) -> torch.Tensor:
        inputs = torch.tensor(self._inputs, dtype=torch.float64)
        gains = torch.tensor(self._gains, dtype=torch.float64).unsqueeze(-1)
        model = SingleTaskGP(inputs, gains, input_transform=Normalize(len(self._names), bounds=self._bounds))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        acquisition = LogExpectedImprovement(model, best_f=gains.max())
        return optimize_acqf(acquisition, self._bounds, q=1, num_restarts=10, raw_samples=512)[0]
