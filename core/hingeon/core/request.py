"""A whole request: the shared options and the methods to run."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import BeforeValidator, Field

from hingeon.core.methods import METHODS
from hingeon.core.methods.base import MethodOptions
from hingeon.core.options import Options


def _spell_out(method: Any) -> Any:
    return {"method": method} if isinstance(method, str) else method


if TYPE_CHECKING:
    MethodRequest = MethodOptions
else:
    _Spelled = Annotated[
        Union[*(method.options for method in METHODS.values())], Field(discriminator="method")
    ]
    MethodRequest = Annotated[
        _Spelled, BeforeValidator(_spell_out, json_schema_input_type=Literal[*METHODS] | _Spelled)
    ]


class Request(Options):
    """Everything that decides an audit's numbers, apart from the model and the data."""

    methods: list[MethodRequest] = Field(
        default=["permutation"], min_length=1, max_length=32, validate_default=True
    )
    """Method names, or objects with a method's own options."""

    def strata(self) -> list[str]:
        return list(dict.fromkeys(name for method in self.methods for name in method.strata()))

    def uploads(self) -> list[str]:
        """The ids of further models and datasets that the methods name."""
        return list(dict.fromkeys(id_ for method in self.methods for id_ in method.uploads()))
