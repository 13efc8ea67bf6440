"""Routes for uploaded predictions, calibrators, conformal predictors and the bootstrap."""

from nextpoint.api.predictions import bootstrap, calibrators, conformal, uploads

ROUTERS = [uploads.router, calibrators.router, conformal.router, bootstrap.router]
