"""What this replica counts for Prometheus. No label holds a user's text, so their number stays bounded."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

REQUESTS = Counter("nextpoint_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("nextpoint_request_seconds", "Time to answer.", ["method", "route"], buckets=_SECONDS)
WAITING_ASKS = Gauge("nextpoint_waiting_asks", "Asks that are being served or wait for a model.")
TRIALS_ASKED = Counter("nextpoint_trials_asked", "Trials handed out.", ["source", "stale"])
JOB_SECONDS = Histogram("nextpoint_job_seconds", "Time in the engine.", ["kind"], buckets=_SECONDS)
WAITING_JOBS = Gauge("nextpoint_waiting_jobs", "Jobs in line for a compute process.", ["lane"])
FAILED_ROUNDS = Counter("nextpoint_failed_rounds", "Rounds of model work that raised, hung or lost their process.")
DASK_WORKERS = Gauge("nextpoint_dask_workers", "Dask workers within reach. With none, model work runs here.")
