"""The web page and the API's documentation, with every file that they load."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from hingeon.service.report import STYLE_HASH

router = APIRouter(include_in_schema=False)

_WEB = Path(str(files("hingeon.service") / "web"))
_SWAGGER = Path(str(files("fastapi_swagger") / "resources"))
_TYPES = {".css": "text/css", ".js": "text/javascript"}
_STATIC = {
    file.name: file for file in (*_WEB.iterdir(), *_SWAGGER.iterdir()) if file.suffix in _TYPES
}
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)


@router.get("/")
async def home() -> Response:
    # A report that the page opens from memory inherits the page's policy.
    return _page("index.html", f"style-src 'self' {STYLE_HASH}; frame-src blob:")


@router.get("/docs")
async def docs() -> Response:
    return _page("docs.html", "style-src 'self' 'unsafe-inline'")


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return FileResponse(_STATIC[name], media_type=_TYPES[_STATIC[name].suffix])


def _page(name: str, allowed: str) -> Response:
    return FileResponse(_WEB / name, headers={"Content-Security-Policy": f"{_POLICY}; {allowed}"})
