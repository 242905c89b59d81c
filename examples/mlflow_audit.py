"""Audit an ONNX model from MLflow, and log the importances and the report to the run that made it.

python examples/mlflow_audit.py runs:/RUN_ID/model held_out.csv TARGET

MLFLOW_TRACKING_URI names the store, and HINGEON_URL the service.
"""

import sys

import mlflow

from hingeon.client import Client


def audit(model_uri: str, data: str, target: str) -> None:
    with Client() as client:
        job = client.run(mlflow.onnx.load_model(model_uri), data, target=target)
        report = client.report(job)
    with mlflow.start_run(mlflow.models.get_model_info(model_uri).run_id):
        # A table, since a column's name need not be a legal name for a metric.
        mlflow.log_table(job.importances().reset_index(), "hingeon/importances.json")
        mlflow.log_text(report, "hingeon/report.html")
        mlflow.log_metrics({f"held_out_{name}": score for name, score in job.baseline.items()})
        warnings = {each.code for each in job.findings if each.severity == "warning"}
        mlflow.set_tags({"hingeon.job": job.id, "hingeon.warnings": ",".join(sorted(warnings))})


if __name__ == "__main__":
    audit(*sys.argv[1:])
