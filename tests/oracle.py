"""scikit-learn over onnxruntime: the reference for our numbers, and a peer in the benchmarks."""

import os
from functools import cache

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

_TYPES = {"float": np.float32, "double": np.float64, "string": object}


@cache
def _session(model, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model, options)


class Exported(BaseEstimator):
    """An ONNX file as an estimator. A frame's columns fill inputs of the same names."""

    def __init__(self, model, threads=1, batch=None):
        self.model, self.threads, self.batch = model, threads, batch

    def fit(self, x, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def run(self, x, output):
        session, step = _session(self.model, self.threads), self.batch or len(x)
        name = session.get_outputs()[output].name
        batches = (x[at : at + step] for at in range(0, len(x), step))
        results = [session.run([name], _feeds(session, batch))[0] for batch in batches]
        if isinstance(results[0], list):
            return pd.DataFrame([row for rows in results for row in rows]).to_numpy()
        return np.concatenate([result.ravel() for result in results]).reshape(len(x), -1)


def _feeds(session, x):
    feeds = {}
    for port in session.get_inputs():
        kind = port.type.removeprefix("tensor(").removesuffix(")")
        values = x[port.name] if port.name in getattr(x, "columns", ()) else x
        shape = [size if isinstance(size, int) else -1 for size in port.shape[1:]]
        feeds[port.name] = np.asarray(values, _TYPES.get(kind, kind)).reshape(len(x), *shape)
    return feeds


class ExportedRegressor(RegressorMixin, Exported):
    def predict(self, x):
        values = self.run(x, 0).astype(np.float64)
        return values[:, 0] if values.shape[1] == 1 else values


class ExportedClassifier(ClassifierMixin, Exported):
    """For graphs with a label and then probabilities, or with one output of `logits`."""

    def __init__(self, model, classes, threads=1, batch=None, logits=False):
        super().__init__(model, threads, batch)
        self.classes, self.logits = classes, logits

    @property
    def classes_(self):
        return np.asarray(self.classes)

    def predict(self, x):
        return self.classes_[self.run(x, 0).argmax(axis=1)] if self.logits else self.run(x, 0)[:, 0]

    def predict_proba(self, x):
        scores = self.run(x, -1).astype(np.float64)
        if not self.logits:
            return scores.clip(0, 1)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
