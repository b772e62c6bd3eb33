"""Reads a small YAML file that describes one thing, such as a machine or a device."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cosmotron.errors import CosmotronError, suggest
from cosmotron.inputs.yaml_reader import read_file


class Description(BaseModel):
    """The base of such a file's schema. Unknown keys and values of the wrong type are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


DescriptionT = TypeVar("DescriptionT", bound=Description)


def read_description(kind: type[DescriptionT], path: str | Path) -> DescriptionT:
    root = read_file(Path(path))
    try:
        return kind.model_validate(root.plain())
    except ValidationError as error:
        first = error.errors()[0]
    keys = [str(key) for key in first["loc"] if key != "[key]"]
    position, name = root.at(*keys).position, ".".join(keys) or "the file"
    known = _keys_beside(kind, keys)
    if first["type"] == "extra_forbidden":
        raise CosmotronError(f"unknown key '{name}'", position, suggest(name, known))
    cause = first["msg"] if keys else "it should hold keys with values"
    remedy = f"The keys are {', '.join(known)}."
    raise CosmotronError(f"{name}: {cause[0].lower()}{cause[1:]}", position, remedy)


def _keys_beside(kind: type[Description], keys: list[str]) -> list[str]:
    """The keys of the innermost description that holds this one, each with its path."""
    inner = kind.model_fields[keys[0]].annotation if len(keys) > 1 else None
    if isinstance(inner, type) and issubclass(inner, Description):
        return [f"{keys[0]}.{key}" for key in _keys_beside(inner, keys[1:])]
    return list(kind.model_fields)
