"""Routes for uploaded predictions, calibrators, conformal predictors and the bootstrap."""

from fastapi import APIRouter

from nextpoint.api.predictions import bootstrap, calibrators, conformal, uploads

router = APIRouter()
for module in (uploads, calibrators, conformal, bootstrap):
    router.include_router(module.router)
