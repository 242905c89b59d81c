"""The one place where onnxruntime is called."""

import os
import re
from collections.abc import Mapping, Sequence

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import Graph, Port
from hingeon.core.model.wire import serialized_with

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import; the wheels report home by default.
import onnxruntime

_SETTINGS = {
    "optimization.constant_folding_max_output_size_in_bytes": 64 * 2**20,
    "session.use_external_initializer_file_buffers_directly": 1,
}
_SOURCE_PLACE = re.compile(r"\S*\.(?:cc|cpp|h|hpp):\d+ (?:[^()\n]*\([^\n]*?\)(?: const)? )?")
_TEMPLATE_ARGUMENTS = re.compile(r"\[with [^\n]*?\] |\[ONNXRuntimeError\] : \d+ : \w+ : ")


class Session:
    """Computes `outputs` from `inputs` on one thread: more would change the order of sums.

    One that is to run only `once` does not pack its weights, which takes time and as much memory.
    A quantized layer may then round otherwise, so no prediction comes from such a session.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, Port],
        outputs: Sequence[str],
        *,
        once: bool = False,
    ) -> None:
        self.outputs = list(outputs)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        for key, value in (_SETTINGS | {"session.disable_prepacking": int(once)}).items():
            options.add_session_config_entry(key, str(value))
        try:
            cut = graph.cut(inputs, outputs)
            # onnxruntime reads these where they lie, so they must live as long as it does.
            self._weights = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, cut.weights.values())]
            if self._weights:
                options.add_external_initializers(list(cut.weights), self._weights)
            self._session = onnxruntime.InferenceSession(
                serialized_with(cut.proto, cut.nodes),
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=False,
            )
        except MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base.
            detail = f"onnxruntime {onnxruntime.__version__} cannot load the model"
            raise RefusalError("invalid_model", f"{detail}: {_reason(error)}") from error

    def run(self, feeds: Mapping[str, Array]) -> Arrays:
        """The outputs that are tensors."""
        try:
            values = self._session.run(self.outputs, feeds)
        except MemoryError:
            raise
        except Exception as error:
            detail = f"The model failed on this data: {_reason(error)}"
            raise RefusalError("model_failed", detail) from error
        named = zip(self.outputs, values, strict=True)
        return {name: value for name, value in named if isinstance(value, np.ndarray)}


def worked_out(graph: Graph, tensor: str, given: Arrays) -> Array | None:
    """A tensor that follows from constants and from those `given`, if onnxruntime can tell."""
    ports = {name: Port(values.dtype, None) for name, values in given.items()}
    try:
        return Session(graph, ports, [tensor]).run(given).get(tensor)
    except RefusalError:
        return None


def _reason(error: Exception) -> str:
    """onnxruntime's message, without the places in its C++ source."""
    return " ".join(_TEMPLATE_ARGUMENTS.sub("", _SOURCE_PLACE.sub("", str(error))).split())[:600]
