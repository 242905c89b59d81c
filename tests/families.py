"""One table of models, each with the engine that it must reach."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx.parser
import pandas as pd
import skl2onnx
from onnx import numpy_helper
from sklearn import ensemble, linear_model, svm
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from hingeon.core.data import as_table, open_table
from hingeon.core.limits import Limits
from tests.exports import Case

ROWS = 150


def numbers(seed, dtype=np.float32):
    """Six columns, the last two with few values."""
    x = np.random.default_rng(seed).normal(size=(ROWS, 6))
    x[:, 4:] = x[:, 4:].round()
    return x.astype(dtype)


def doubles(seed):
    return numbers(seed, np.float64)


def counts(seed):
    """So few distinct rows that distances and scores tie all the time."""
    return (numbers(seed) > 0).astype(np.float32)


def tenths(seed):
    """As `counts`, but rounding decides the ties."""
    return (numbers(seed).round() * 0.1 + 0.3).astype(np.float32)


def mixed(seed):
    x = pd.DataFrame(numbers(seed), columns=list("abcdef"))
    x["b"] = x["b"].mask(x["c"] > 1)
    for name in "ef":
        x[name] = np.array(["", "low", "mid", "high"], object)[x[name].astype(int) % 4]
    return x


def encoded(encoder, estimator):
    filled = make_pipeline(SimpleImputer(), StandardScaler())
    words = make_pipeline(SimpleImputer(missing_values="", strategy="most_frequent"), encoder)
    steps = make_column_transformer((filled, list("abcd")), (words, list("ef")), sparse_threshold=0)
    return make_pipeline(steps, estimator)


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def expanded(estimator, degree, **options):
    return make_pipeline(PolynomialFeatures(degree, **options), StandardScaler(), estimator)


def target(x, classes):
    columns = np.asarray(x)[:, [0, 2, 3]].astype(float)
    signal = columns @ [1, -1, 0.5] + np.random.default_rng(2).normal(size=ROWS) * columns.std()
    return signal.argsort().argsort() * classes // ROWS if classes else signal - signal.min()


@dataclass(frozen=True)
class Row:
    engine: str
    make: Callable
    """Gives a model, a table and the request's fields."""


def fitted(engine, estimator, classes=0, data=numbers, **options):
    def make():
        x, held_out = data(0), data(1)
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(x, target(x, classes))
            model = skl2onnx.to_onnx(estimator, x[:1], options=options or None)
        assert is_classifier(estimator) == bool(classes)
        return model, as_table(held_out, target(held_out, classes)), {"target": "y"}

    return Row(engine, make)


def crowded(estimator, classes=0, step=None, **options):
    """Neighbours among many points, by three columns. With a `step`, distances often tie."""

    def make():
        x = np.vstack([numbers(seed) for seed in range(1, 41)])
        x = (x / step).round() * np.float32(step) if step else x
        y = np.concatenate([target(part, classes) for part in np.split(x, 40)])
        pipeline = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), estimator)
        pipeline.fit(x[ROWS - 5 :], y[ROWS - 5 :])
        model = skl2onnx.to_onnx(pipeline, x[:1], options={id(estimator): options})
        return model, as_table(x[:ROWS], y[:ROWS]), {"target": "y"}

    return Row("kernel", make)


def exported(engine, name):
    case = Case(name)
    return Row(engine, lambda: (case.model, open_table(case.data, limits=Limits()), case.request))


def graph(body, **shapes):
    """A graph as PyTorch would write it, with random weights of these shapes."""
    header = '<ir_version: 8, opset_import: ["": 17]> net (float[N, 6] x) => (y)'
    model, random = onnx.parser.parse_model(f"{header} {{ {body} }}"), np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(size=shape) if name != "var" else random.uniform(1, 2, shape)
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    return model


def written(engine, body, **shapes):
    return Row(engine, lambda: (graph(body, **shapes), as_table(numbers(1)), {}))


def process(kernel):
    return GaussianProcessRegressor(kernel, alpha=0.5, optimizer=None)


def logistic():
    return linear_model.LogisticRegression()


def forest():
    return ensemble.RandomForestClassifier(6, max_depth=4, random_state=0)


def mlp(kind, *layers, **options):
    return kind(
        hidden_layer_sizes=layers, max_iter=15, learning_rate_init=0.02, random_state=0, **options
    )


def svc(**options):
    return svm.SVC(random_state=0, **options)


def members():
    return [("a", logistic()), ("b", forest()), ("c", svc(probability=True))]


TABLE = {
    "ridge": fitted("linear", scaled(linear_model.Ridge())),
    "ridge, double": fitted("linear", scaled(linear_model.Ridge()), data=doubles),
    "poisson": fitted("linear", linear_model.PoissonRegressor(), data=counts),
    "logistic": fitted("linear", scaled(logistic()), 2),
    "logistic, double": fitted("linear", scaled(logistic()), 2, doubles),
    "logistic, 4 classes": fitted("linear", logistic(), 4),
    "naive bayes, 5 classes": fitted("linear", MultinomialNB(), 5, counts),
    "gaussian naive bayes": fitted("linear", GaussianNB(), 2),
    "gaussian naive bayes, 4 classes": fitted("linear", scaled(GaussianNB()), 4),
    "gaussian naive bayes, double": fitted("linear", GaussianNB(), 3, doubles),
    "gaussian naive bayes, one-hot": fitted(
        "linear", encoded(OneHotEncoder(sparse_output=False), GaussianNB()), 9, mixed
    ),
    "sgd, 5 classes": fitted("linear", linear_model.SGDClassifier("log_loss", random_state=0), 5),
    "sgd": fitted("linear", linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0), 2),
    "linear margin": fitted("linear", svm.LinearSVC(), 2),
    "one against the rest": fitted("linear", OneVsRestClassifier(logistic()), 3),
    "one-hot, logistic": fitted("linear", encoded(OneHotEncoder(), logistic()), 2, mixed),
    "one-hot, forest": fitted("trees", encoded(OneHotEncoder(), forest()), 2, mixed),
    "ordinal, forest": fitted("trees", encoded(OrdinalEncoder(), forest()), 3, mixed),
    "one-hot, mlp": fitted("dense", encoded(OneHotEncoder(), mlp(MLPClassifier, 70, 9)), 2, mixed),
    "one-hot, svm": fitted("kernel", encoded(OneHotEncoder(), svm.SVR()), 0, mixed),
    "one-hot, knn": fitted("kernel", encoded(OneHotEncoder(), KNeighborsRegressor()), 0, mixed),
    "quantiles": fitted("linear", make_pipeline(QuantileTransformer(n_quantiles=9), logistic()), 2),
    "column transformer": exported("linear", "skl_column_transformer"),
    "forest": fitted("trees", forest(), 3),
    "boosting": fitted("trees", ensemble.GradientBoostingRegressor(n_estimators=20)),
    "adaboost": fitted("trees", ensemble.AdaBoostRegressor(n_estimators=15, random_state=0)),
    "xgboost": exported("trees", "xgb_nan"),
    "lightgbm": exported("trees", "lgbm_categorical"),
    "catboost": exported("trees", "catboost_binary"),
    "mlp": fitted("dense", scaled(mlp(MLPRegressor, 100))),
    "mlp, 8 classes": fitted("dense", mlp(MLPClassifier, 30), 8),
    "mlp, two layers": fitted("dense", mlp(MLPClassifier, 128, 70), 3),
    "mlp, three layers": fitted("dense", mlp(MLPClassifier, 40, 30, 20), 2),
    "mlp, tanh": fitted("dense", mlp(MLPClassifier, 40, activation="tanh"), 2),
    "mlp, double": fitted("dense", mlp(MLPRegressor, 20, 10), data=doubles),
    "torch": exported("dense", "torch_mlp_logits"),
    "torch, fixed batch": exported("dense", "torch_fixed_batch_32"),
    "torch, embeddings": exported("dense", "torch_embedding_two_inputs"),
    "torch, batch norm": written(
        "dense",
        """n = BatchNormalization(x, p, p, p, sq)  sq = Mul(p, p)
        a = Gemm <transB = 1, alpha = 0.5, beta = 2.0> (n, w, b)
        c = BatchNormalization(a, b, mean, mean, var)  h = Relu(c)  y = MatMul(h, v)""",
        p=6,
        w=(9, 6),
        b=9,
        mean=9,
        var=9,
        v=(9, 1),
    ),
    "torch, view and skip": written(
        "dense",
        """rows = Shape <end = 1> (x)  rest = Constant <value_ints = [-1]> ()
        shape = Concat <axis = 0> (rows, rest)  left, right = Split <axis = 1> (x)
        both = Concat <axis = 1> (right, left)  flat = Reshape(both, shape)
        a = MatMul(flat, w)  h = Relu(a)  skip = Add(h, flat)  y = MatMul(skip, v)""",
        w=(6, 6),
        v=(6, 2),
    ),
    "cnn": exported("onnxruntime", "torch_cnn_digits"),
    "svr": fitted("kernel", scaled(svm.SVR(C=10))),
    "svr, poly": fitted("kernel", svm.SVR(kernel="poly", degree=4, coef0=1, C=0.1)),
    "svr, linear": fitted("linear", svm.SVR(kernel="linear")),
    "svc": fitted("kernel", svc(), 2),
    "svc, double": fitted("kernel", svc(), 2, doubles),
    "svc, probabilities": fitted("kernel", svc(probability=True), 2),
    "svc, 4 classes": fitted("kernel", svc(), 4),
    "svc, 4 probabilities": fitted("kernel", svc(probability=True), 4),
    "svc, sigmoid": fitted("kernel", svc(kernel="sigmoid", probability=True), 3),
    "svc, poly": fitted("kernel", svc(kernel="poly"), 3),
    "svc, linear": fitted("linear", svc(kernel="linear", probability=True), 3),
    "knn": fitted("kernel", scaled(KNeighborsClassifier(4)), 3),
    "knn, double": fitted("kernel", KNeighborsRegressor(p=1), data=doubles),
    "knn, minkowski": fitted("kernel", KNeighborsRegressor(p=3)),
    "knn, weighted": fitted("kernel", KNeighborsClassifier(weights="distance"), 2),
    "knn, cdist": fitted("kernel", KNeighborsRegressor(), optim="cdist"),
    "knn, exact ties": fitted("kernel", KNeighborsRegressor(), data=counts),
    "knn, rounded ties": fitted("kernel", KNeighborsClassifier(), 3, tenths),
    "knn, weighted ties": fitted(
        "kernel", scaled(KNeighborsRegressor(weights="distance")), 0, counts
    ),
    "knn, boxes": crowded(KNeighborsRegressor()),
    "knn, boxes, weighted": crowded(KNeighborsClassifier(weights="distance", p=1), 3),
    "knn, boxes, ties": crowded(KNeighborsRegressor(), step=0.05),
    "knn, boxes, equal points": crowded(KNeighborsRegressor(weights="distance"), step=0.7),
    "knn, boxes, cdist": crowded(KNeighborsRegressor(), optim="cdist"),
    "gaussian process": fitted("kernel", process(RBF(2.0))),
    "gaussian process, double": fitted("kernel", process(Matern(2.0) + RBF(9.0)), data=doubles),
    "kernel pca": fitted("kernel", make_pipeline(KernelPCA(4, kernel="rbf"), logistic()), 2),
    "bernoulli": fitted("linear", BernoulliNB(), 3),
    "polynomial": fitted("linear", expanded(linear_model.Ridge(), 3)),
    "polynomial, double": fitted(
        "linear", expanded(linear_model.Ridge(), 2, include_bias=False), data=doubles
    ),
    "polynomial, 3 classes": fitted(
        "linear", scaled(expanded(logistic(), 2, interaction_only=True, include_bias=False)), 3
    ),
    "polynomial, mlp": fitted("linear", expanded(mlp(MLPClassifier, 5), 2), 2),
    "one-hot, polynomial": fitted(
        "linear", encoded(OneHotEncoder(), expanded(logistic(), 2)), 2, mixed
    ),
    "normalizer, ridge": fitted("linear", make_pipeline(Normalizer("l1"), linear_model.Ridge())),
    "normalizer, counts": fitted(
        "linear", make_pipeline(Normalizer(), scaled(logistic())), 3, counts
    ),
    "normalizer, logistic": fitted("linear", make_pipeline(Normalizer(), logistic()), 2),
    "pca, logistic": fitted("linear", make_pipeline(PCA(4, whiten=True), scaled(logistic())), 3),
    "pca, ridge": fitted("linear", scaled(make_pipeline(PCA(4), linear_model.Ridge()))),
    "pca, forest": fitted("trees", make_pipeline(PCA(4), forest()), 3),
    "one-hot, pca, forest": fitted(
        "trees", encoded(OneHotEncoder(), make_pipeline(PCA(5), forest())), 2, mixed
    ),
    "normalizer, boosting": fitted(
        "trees", make_pipeline(Normalizer(), ensemble.GradientBoostingRegressor(n_estimators=20))
    ),
    "pca, svc": fitted("kernel", scaled(make_pipeline(PCA(4), svc(probability=True))), 3),
    "pca, knn": fitted("kernel", make_pipeline(PCA(4), KNeighborsClassifier(4)), 3),
    "calibrated": fitted("linear", CalibratedClassifierCV(svm.LinearSVC(), cv=2), 3),
    "isotonic": fitted("linear", CalibratedClassifierCV(logistic(), method="isotonic", cv=2), 2),
    "calibrated forest": exported("trees", "skl_calibrated"),
    "soft voting": fitted(
        "kernel+linear+trees",
        ensemble.VotingClassifier(members(), voting="soft", flatten_transform=False),
        3,
    ),
    "hard voting": fitted(
        "kernel+linear+trees", ensemble.VotingClassifier(members(), flatten_transform=False), 2
    ),
    "stacking": fitted("kernel+linear+trees", ensemble.StackingClassifier(members(), cv=2), 2),
    "stacked tree": fitted(
        "kernel+linear+trees",
        ensemble.StackingClassifier(
            members(), DecisionTreeClassifier(random_state=0), cv=2, passthrough=True
        ),
        2,
    ),
}
