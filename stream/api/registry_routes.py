"""The registry that the server follows, and the nightly runs that fill it."""

from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import last_success
from hearthcast.stream.api import registry_shapes
from hearthcast.stream.api.requests import Running

router = APIRouter(prefix="/v1", tags=["models"])


@router.get("/registry", response_model=registry_shapes.Registry)
def registry(service: Running) -> Any:
    """Where the server's models come from, and whether it has the promoted ones."""
    followed = service.models.registry
    kinds = [
        {
            "kind": kind,
            "serving": getattr(follower.model, "version", None),
            "promoted": follower.pointer.version,
            "problem": follower.problem,
        }
        for kind, follower in service.models.followers.items()
    ]
    return {"location": followed and str(followed.root), "id": followed and followed.id, "kinds": kinds}


@router.get("/nightly", response_model=registry_shapes.Nightly)
def nightly(service: Running) -> Any:
    """The recent nightly runs, whoever started them."""
    runs = service.runs.newest_first if service.runs else []
    success = last_success(runs)
    return {
        "last_success_at": success and success.finished_at,
        "next_run_at": service.schedule and service.schedule.due,
        "runs": [{**msgspec.to_builtins(run), "report": f"/v1/nightly/{run.name}"} for run in runs],
    }


@router.get("/nightly/{name}", response_class=HTMLResponse)
def report(name: str, service: Running) -> HTMLResponse:
    """A run's report, by the run's name or as `latest`."""
    for run in service.runs.newest_first if service.runs else []:
        if service.runs and name in (run.name, "latest"):
            try:
                if page := service.runs.report(run.name).read():
                    return HTMLResponse(page)
            except HearthcastError as error:
                raise HTTPException(503, str(error)) from None
    raise HTTPException(404, f"there is no nightly report {name!r}")
