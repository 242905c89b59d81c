"""A job request from JSON, or from the text of form fields and command-line flags."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from hingeon.core.errors import RefusalError, listing
from hingeon.core.methods import METHODS
from hingeon.service.schemas import JobRequest

Schema = dict[str, Any]

# Only as JSON itself would write them, so that 02134 and 1.50 stay text.
_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]*[1-9])?")
_UNION_BRANCH = re.compile(
    r"(constrained-)?(str|int|float)|bool|\[key\]|(function-\w+|list|dict|literal)\[.*"
)
_MOST_ERRORS = 5


@cache
def field_schemas() -> dict[str, Schema]:
    """The JSON Schema of each field of a request."""
    return dict(JobRequest.model_json_schema()["properties"])


def branches(schema: Schema) -> dict[str, Schema]:
    """The JSON types that a schema accepts, each with its own schema."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {kind: each for option in options for kind, each in branches(option).items()}
    return {schema.get("type", "object"): schema}


def parse_json(text: str | bytes, what: str) -> Any:
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "surrogateescape")
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else "it is not UTF-8"
        raise RefusalError("malformed_request", f"{what} is not valid JSON: {cause}.") from None


def from_texts(texts: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Type each field by its schema. A list is repeated or written as JSON; an object is JSON."""
    return {name: _field(name, values) for name, values in texts.items() if values}


def _field(name: str, texts: Sequence[str]) -> Any:
    if name not in field_schemas():
        return texts  # Validation names it.
    accepted = branches(field_schemas()[name])
    if "array" not in accepted:
        if len(texts) > 1:
            raise RefusalError(
                "invalid_request", f"`{name}` takes one value, and got {len(texts)}."
            )
        return _value(name, texts[0], accepted)
    if len(texts) == 1 and re.fullmatch(
        r'\s*\[\s*(["{\d-].*|true.*|false.*)?\]\s*', texts[0], re.S
    ):
        return parse_json(texts[0], f"`{name}`")
    if len(texts) == 1 and "string" in accepted:
        return texts[0]
    return [_value(name, text, branches(accepted["array"]["items"])) for text in texts]


def _value(name: str, text: str, accepted: Mapping[str, Schema]) -> Any:
    if "object" in accepted and text.lstrip().startswith("{"):
        return parse_json(text, f"`{name}`")
    if "integer" in accepted and _SCALAR.fullmatch(text):
        return from_json(text)
    return text


def validated(fields: Any) -> JobRequest:
    try:
        return JobRequest.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors(include_url=False)) from None


def invalid(errors: Iterable[Mapping[str, Any]]) -> RefusalError:
    """Pydantic's errors as sentences, one for each place in the request."""
    places: dict[str, str] = {}
    for error in errors:
        path = [str(part) for part in error["loc"] if not _UNION_BRANCH.fullmatch(str(part))]
        place = ".".join(part[:80] for part in path)
        # Of a union's branches, the one that got past the type has the most to say.
        if place not in places or not error["type"].endswith("_type"):
            places[place] = _sentence(error, place)
    outer = {place.rpartition(".")[0] for place in places if place}
    sentences = [sentence for place, sentence in places.items() if place not in outer]
    return RefusalError("invalid_request", " ".join(sentences[:_MOST_ERRORS]))


def _sentence(error: Mapping[str, Any], place: str) -> str:
    if not place:
        return "The request must be a JSON object."
    if error["type"] == "extra_forbidden":
        return f"`{place}` is not a field. {_meant(place)}"
    if error["type"] == "union_tag_invalid":
        return f"There is no method {error['ctx']['tag'][:80]!r}. Use {listing(METHODS, 50)}."
    return f"`{place}`: {error['msg'].removeprefix('Value error, ')}."


def _meant(name: str) -> str:
    for method in METHODS.values():
        if name in method.options.model_fields and name != "method":
            return f'It goes in `methods`, as in {{"method": "{method.name}", "{name}": ...}}.'
    close = difflib.get_close_matches(name.rpartition(".")[2], field_schemas(), n=1)
    if close == [name.rpartition(".")[2]]:
        return "It goes at the top of the request."
    return f"Did you mean `{close[0]}`?" if close else "/docs and /v1/methods list the fields."
