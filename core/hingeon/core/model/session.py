"""The one place where onnxruntime is called."""

import os
import re
from collections.abc import Mapping, Sequence

import numpy as np

from hingeon.core.arrays import Array, Arrays
from hingeon.core.errors import RefusalError
from hingeon.core.model.graph import Graph, Port

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import; the wheels report home by default.
import onnxruntime

_MOST_FOLDED_BYTES = 64 * 2**20
_SOURCE_PLACE = re.compile(r"\S*\.(?:cc|cpp|h|hpp):\d+ (?:[^()\n]*\([^\n]*?\)(?: const)? )?")
_TEMPLATE_ARGUMENTS = re.compile(r"\[with [^\n]*?\] |\[ONNXRuntimeError\] : \d+ : \w+ : ")


class Session:
    """Computes `outputs` from `inputs` on one thread: more would change the order of sums."""

    def __init__(self, graph: Graph, inputs: Mapping[str, Port], outputs: Sequence[str]) -> None:
        self.outputs = list(outputs)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry(
            "optimization.constant_folding_max_output_size_in_bytes", str(_MOST_FOLDED_BYTES)
        )
        try:
            # Inside the model's bytes, large weights would be copied four times for each session.
            model = graph.cut(inputs, outputs, light=True)
            lent = [t.name for t in model.graph.initializer if t.data_location == t.EXTERNAL]
            self._weights = [
                onnxruntime.OrtValue.ortvalue_from_numpy(graph.constant(n)) for n in lent
            ]
            if lent:
                options.add_external_initializers(lent, self._weights)
            content = model.SerializeToString()
            del model  # A large forest's copy is then free for onnxruntime's own.
            self._session = onnxruntime.InferenceSession(
                content,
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


def _reason(error: Exception) -> str:
    """onnxruntime's message, without the places in its C++ source."""
    return " ".join(_TEMPLATE_ARGUMENTS.sub("", _SOURCE_PLACE.sub("", str(error))).split())[:600]
