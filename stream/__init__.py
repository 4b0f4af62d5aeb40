"""What runs all day, and the names that farms import. Each is loaded when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["BadEventError", "DeliveryError", "HearthcastError", "Publisher", "RejectedError", "Scorer"]

if TYPE_CHECKING:
    from hearthcast.schemas.errors import HearthcastError
    from hearthcast.stream.farms.errors import BadEventError, DeliveryError, RejectedError
    from hearthcast.stream.farms.publisher import Publisher
    from hearthcast.stream.farms.scorer import Scorer
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = name.lower() if name in ("Publisher", "Scorer") else "errors"
        return getattr(import_module(f"{__name__}.farms.{module}"), name)
