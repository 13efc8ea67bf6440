"""Serving the pages and their files. They hold no data, so they need no token."""

import gzip
import mimetypes
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

STATIC = Path(__file__).parent / "static"
# No inline script or style and no eval: Vega's expressions are interpreted.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Browsers check back each time, so that an upgrade shows at once.
HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin", "Cache-Control": "no-cache"}
# Python asks the system, and Windows' registry often calls a script text/plain, which no browser will run.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)


class Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


@router.get("/")
async def get_dashboard() -> Response:
    return FileResponse(STATIC / "index.html", headers=HEADERS)


@router.get("/docs")
async def get_docs() -> Response:
    return FileResponse(STATIC / "docs.html", headers=HEADERS)


@router.get("/static/vega.js")
async def get_vega(request: Request) -> Response:
    headers = HEADERS | {"ETag": f'W/"{version("vl-convert-python")}"', "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    packed = await request.app.state.service.view_lane.vega_bundle()
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, headers=headers | {"Content-Encoding": "gzip"}, media_type="text/javascript")
    return Response(gzip.decompress(packed), headers=headers, media_type="text/javascript")


def install(app: FastAPI) -> None:
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.include_router(router)
    app.mount("/static/swagger", Files(packages=[("fastapi_offline", "static")]))
    app.mount("/static", Files(directory=STATIC))
