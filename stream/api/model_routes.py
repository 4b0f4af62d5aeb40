"""How the models are doing."""

from typing import Any

import msgspec
from fastapi import APIRouter

from hearthcast.stream.api import shapes
from hearthcast.stream.api.requests import Reading, Run, Running
from hearthcast.stream.store.live_quality import live_quality

router = APIRouter(prefix="/v1", tags=["models"])


@router.get("/models", response_model=shapes.Page[shapes.Model])
def models(sql: Reading, service: Running, run: Run = None) -> Any:
    """The server's model of states, then others that have live figures, those of the latest day first."""
    manifest = service.models.blend.manifest
    found = live_quality(sql, run, manifest.version)
    items = [
        {
            "version": version,
            "serving": version == manifest.version,
            "training": manifest.evaluation.get("blend") if version == manifest.version else None,
            "live": found[version].overall if version in found else None,
            "by_turn": [
                {"turn": turn, **msgspec.to_builtins(quality)}
                for turn, quality in (found[version].by_turn() if version in found else {}).items()
            ],
        }
        for version in dict.fromkeys([manifest.version, *found])
    ]
    return {"items": msgspec.to_builtins(items), "total": len(items), "next_offset": None}


@router.get("/drift", response_model=shapes.Drift)
def drift(service: Running) -> Any:
    """How far the features of the latest sampled states are from the serving model's training states."""
    return service.drift.measure(service.models.blend)
