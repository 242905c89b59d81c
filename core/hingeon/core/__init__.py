"""What an ONNX model's predictions hinge on, as a plain library: see `explain`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hingeon.core.errors import RefusalError

if TYPE_CHECKING:
    from hingeon.core.library import as_model, explain

__all__ = ["RefusalError", "as_model", "explain"]


def __getattr__(name: str) -> Any:
    """Import onnxruntime and numba only for those who use them."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("hingeon.core.library"), name)
