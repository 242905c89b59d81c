"""The parts of the OpenAPI document that FastAPI cannot see, since routes read their own bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from hingeon.service.forms import JSON, MULTIPART
from hingeon.service.problems import Problem, problem
from hingeon.service.schemas import JobRequest

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_IDS = {"model_id": "model_" + "3f9a" * 8, "dataset_id": "dataset_" + "b71c" * 8}
_OPTIONS = {"target": "price", "scoring": ["r2", "neg_mean_absolute_error"], "n_repeats": 30}
_FILE_NAMES = {"model": "@model.onnx", "data": "@test.csv"}


def _file(description: str) -> Json:
    return {"type": "string", "format": "binary", "description": description}


_MODEL = {
    "model": _file("An ONNX file."),
    "model_data": {
        "type": "array",
        "items": _file("An external weights file, under the name that the model gives it."),
    },
}
_DATA = {"data": _file("CSV, TSV, Parquet, xlsx, JSON, JSON Lines, .npy or .npz.")}


class DocumentedApp(FastAPI):
    def openapi(self) -> Json:
        document = super().openapi()
        if "security" not in document:
            _complete(document)
        return document


def _complete(document: Json) -> None:
    models = [(JobRequest, "validation"), (Problem, "validation")]
    schemas = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    components = document["components"]
    components["schemas"] = dict(sorted((schemas | components["schemas"]).items()))
    components["schemas"]["Problem"]["examples"] = [
        problem("job_not_finished", "The job is still running.")
    ]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]

    request = {"$ref": _REFERENCE.format(model="JobRequest")}
    spec = {"spec": request | {"description": "The fields as one JSON object, as text or a file."}}
    job_form = _form(_MODEL | _DATA | spec | schemas["JobRequest"]["properties"]) | {
        "encoding": {"spec": {"contentType": JSON}},
        "examples": {
            "fields": {
                "summary": "Files and form fields. Repeat a list's field; write objects as JSON",
                "value": _FILE_NAMES | _OPTIONS,
            },
            "spec": {"summary": "Files and a JSON part", "value": _FILE_NAMES | {"spec": _OPTIONS}},
        },
    }
    by_ids = {"ids": {"summary": "Earlier uploads", "value": _IDS | _OPTIONS}}
    bodies = {
        "/v1/jobs": {MULTIPART: job_form, JSON: {"schema": request, "examples": by_ids}},
        "/v1/models": {MULTIPART: _form(_MODEL, "model")},
        "/v1/datasets": {MULTIPART: _form(_DATA, "data")},
    }
    for path, content in bodies.items():
        document["paths"][path]["post"]["requestBody"] = {"required": True, "content": content}


def _form(parts: Json, *required: str) -> Json:
    schema = {"type": "object", "properties": parts, "additionalProperties": False}
    return {"schema": schema | ({"required": list(required)} if required else {})}
