"""The methods, each imported only when it runs, since most need a package that nextpoint does not."""

from pkgutil import resolve_name

from benchmarks.race.methods.base import Method

__all__ = ["METHODS", "Method", "method_class"]

METHODS = {
    "nextpoint": "engine:Nextpoint",
    "ax": "ax_client:Ax",
    "optuna_gp": "optuna_samplers:OptunaGP",
    "optuna_tpe": "optuna_samplers:OptunaTPE",
    "hebo": "hebo_optimizer:Hebo",
    "baybe": "baybe_campaign:BayBE",
    "random": "optuna_samplers:RandomSearch",
    "botorch": "stock_botorch:StockBoTorch",
    "no_warp": "ablations:NoWarp",
    "no_trend": "ablations:NoTrend",
    "no_mahalanobis": "ablations:NoMahalanobis",
    "no_trust_region": "ablations:NoTrustRegion",
    "no_damping": "ablations:NoDamping",
    "wide_start": "ablations:WideStart",
    "botorch_log_ei": "ablations:BoTorchLogEI",
    "botorch_lbfgsb": "ablations:BoTorchLBFGSB",
}


def method_class(name: str) -> type[Method]:
    return resolve_name(f"{__name__}.{METHODS[name]}")
