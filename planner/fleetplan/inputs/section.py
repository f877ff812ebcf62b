"""The base of everything that is read from a file."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict


def meanings(section: type[BaseModel]) -> dict[str, str]:
    """The docstring under each key.

    pydantic's `use_attribute_docstrings` would read them all at every start, which is slow.
    """
    found = {}
    for owner in reversed([each for each in section.__mro__ if issubclass(each, Section)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = inspect.cleandoc(text)
    return found


def _describe_keys(schema: dict[str, Any], section: type[BaseModel]) -> None:
    for key, meaning in meanings(section).items():
        if key in schema["properties"]:
            schema["properties"][key]["description"] = meaning


class Section(BaseModel):
    """Immutable, with unknown keys and non-finite numbers refused."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        json_schema_extra=_describe_keys,
        defer_build=True,
    )
