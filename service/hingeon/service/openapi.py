"""Print the OpenAPI document: `python -m hingeon.service.openapi > openapi.yaml`."""

import json

import yaml

from hingeon.service.app import routed_app


def as_yaml() -> str:
    # Through JSON, so that a schema used twice is written twice and not as a YAML alias.
    document = json.loads(json.dumps(routed_app().openapi()))
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100)


if __name__ == "__main__":
    print(as_yaml(), end="")
