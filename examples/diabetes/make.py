"""Write the bundled example: the model of scikit-learn's guide to permutation importance.

The data is that of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it.
Needs the `dev` extra, for the exporter.
"""

from pathlib import Path

from skl2onnx import to_onnx
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent

x, y = load_diabetes(return_X_y=True, as_frame=True)
x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=0)
model = Ridge(alpha=1e-2).fit(x_train.to_numpy(), y_train)
exported = to_onnx(model, x_train.to_numpy("float32"), name="diabetes")
(HERE / "model.onnx").write_bytes(exported.SerializeToString())
x_test.assign(progression=y_test).to_csv(HERE / "test.csv", index=False)
