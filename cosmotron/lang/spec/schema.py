"""The keys of a spec and the kind of value that each takes."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from cosmotron.errors import CosmotronError, suggest
from cosmotron.formats.format import FORMATS, MX_BLOCK, SCALE_RULES
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.ir.system import MAX_SIZE

COLUMN_MAJOR = "column-major"
_KEYWORDS = ("if", "and", "or", "not")
_FORMAT_ALIASES = {alias: name for name, format in FORMATS.items() for alias in format.aliases}


class _Refusal(ValueError):
    """Raised with a cause and a remedy; `validate` adds the position."""


def _shown(value: Any) -> str:
    kinds = {dict: "a map", list: "a list", type(None): "nothing"}
    text = kinds.get(type(value)) or repr(value)
    return text if len(text) <= 70 else f"{text[:67]}..."


def _name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        remedy = (
            "A name has ASCII letters, digits and underscores, and does not start with a digit."
        )
        raise _Refusal(f"expected a name, found {_shown(value)}", remedy)
    if len(value) > limits.NAME_LENGTH:
        raise _Refusal(f"a name has at most {limits.NAME_LENGTH} characters", "Shorten it.")
    if value in _KEYWORDS:
        raise _Refusal(f"'{value}' is a word of the language", "Choose another name.")
    return value


def _style_name(value: Any) -> str:
    text = str(value) if isinstance(value, int) else value
    pattern = rf"[A-Za-z0-9_][A-Za-z0-9_-]{{0,{limits.NAME_LENGTH - 1}}}"
    if not isinstance(text, str) or not re.fullmatch(pattern, text):
        remedy = f"Use up to {limits.NAME_LENGTH} ASCII letters, digits, hyphens and underscores."
        raise _Refusal(f"expected a style's name, found {_shown(value)}", remedy)
    return text


def _whole(low: int, high: int, power_of_two: bool = False) -> Callable[[Any], int]:
    kind = "a power of two" if power_of_two else "a whole number"

    def check(value: Any) -> int:
        number = value
        quoted = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,30}\s*", value)
        if quoted or (isinstance(value, float) and value.is_integer()):
            number = int(value)
        fits = type(number) is int and low <= number <= high
        if not fits or (power_of_two and number & (number - 1)):
            remedy = f"Give {kind} from {low} to {high}, in decimal."
            raise _Refusal(f"expected {kind} from {low} to {high}, found {_shown(value)}", remedy)
        return number

    return check


def _share(value: Any) -> bool | str:
    word = str(value).strip().lower()
    if word in ("vectors", "kernels"):
        return word
    if word not in ("true", "false", "yes", "no", "on", "off"):
        cause = f"expected true, false, vectors or kernels, found {_shown(value)}"
        raise _Refusal(cause, "Write one of these.")
    return word in ("true", "yes", "on")


def _real(value: Any) -> int | float:
    number = value
    if isinstance(value, str):
        try:
            number = float(value.lower().replace(".inf", "inf"))
        except ValueError:
            number = None
    if type(number) not in (int, float) or math.isnan(number):
        raise _Refusal(f"expected a number, found {_shown(value)}", "Write 0, 0.125, 1e-5 or -inf.")
    return number


def _clock(value: Any) -> int | float:
    number = _real(re.sub(r"(?i)\s*mhz$", "", value) if isinstance(value, str) else value)
    if not 1 <= number <= limits.CLOCK_MHZ:
        remedy = f"Give the rate in MHz, from 1 to {limits.CLOCK_MHZ}."
        raise _Refusal(f"expected a clock rate, found {_shown(value)}", remedy)
    return number


def _size(value: Any) -> int | str:
    if isinstance(value, str) and not value.strip().isdecimal():
        return value
    return 0 if value in (0, "0") and value is not False else _whole(1, MAX_SIZE)(value)


def _axis(value: Any) -> int | str:
    return _name(value) if isinstance(value, str) else _whole(1, MAX_SIZE)(value)


def _format(value: Any) -> str:
    name = str(value).strip().lower()
    name = _FORMAT_ALIASES.get(name, name)
    if name in FORMATS:
        return name
    raise _Refusal(f"unknown format {_shown(value)}", suggest(name, FORMATS))


def _one_of(choices: Collection[str], kind: str, value: Any) -> str:
    name = re.sub(r"[_ ]", "-", str(value).lower())
    if name not in choices:
        raise _Refusal(f"unknown {kind} {_shown(value)}", suggest(name, choices))
    return name


def _scale_rule(value: Any) -> str:
    return _one_of(SCALE_RULES, "scale rule", value)


def _move(value: Any) -> str:
    return _one_of(("shift", "broadcast"), "way to move", value)


def _layout(value: Any) -> str:
    return _one_of(("row-major", COLUMN_MAJOR), "layout", value)


def _list(separator: str) -> Callable[[Any], Any]:
    """Accepts one bare item, or text such as `4x4` and `i, j`, in place of a list."""

    def split(value: Any) -> Any:
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
            value = value[0]
        if isinstance(value, str):
            return [part.strip() for part in re.split(separator, value)]
        return [value] if isinstance(value, int | float) else value

    return split


def _multipliers(value: Any) -> Any:
    check = _whole(1, limits.MULTIPLIERS, power_of_two=True)
    return {k: check(v) for k, v in value.items()} if isinstance(value, dict) else check(value)


def _ports(value: Any) -> Any:
    if not isinstance(value, dict):
        return _whole(1, limits.PORTS)(value)
    return {name: _whole(0, limits.PORTS - 1)(number) for name, number in value.items()}


def _conjunction(value: Any) -> Any:
    if isinstance(value, list):
        raise _Refusal("expected one condition, found a list", "Join conditions with `and`.")
    return value


def _block_of_text(value: Any) -> Any:
    if not isinstance(value, str):
        remedy = "Write `|` after the key, then one indented equation a line."
        raise _Refusal(f"expected a block of equations, found {_shown(value)}", remedy)
    return value


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[list[Name], BeforeValidator(_list(","))]
StyleName = Annotated[str, BeforeValidator(_style_name)]
FormatName = Annotated[str, BeforeValidator(_format)]
Real = Annotated[Any, BeforeValidator(_real)]
Shape = Annotated[list[Annotated[Any, BeforeValidator(_axis)]], BeforeValidator(_list(","))]
PeCount = Annotated[int, BeforeValidator(_whole(1, limits.PES))]


class Style(BaseModel):
    """The mapping keys that a style may override."""

    model_config = ConfigDict(extra="forbid")

    space: Names | None = None
    array: Annotated[list[PeCount], BeforeValidator(_list("[xX\u00d7*,]"))] | None = None
    tile: dict[str, Annotated[int, BeforeValidator(_whole(1, limits.TILE_LENGTH))]] = {}
    split: dict[Name, Name] = {}
    format: FormatName = "fp16"
    formats: dict[str, FormatName] = {}
    output_format: FormatName | None = None
    mx_scale: Annotated[str, BeforeValidator(_scale_rule)] = "rceil"
    move: dict[str, Annotated[str, BeforeValidator(_move)]] = {}
    layout: dict[str, Annotated[str, BeforeValidator(_layout)]] = {}
    merge: Names = []
    order: Names | None = None
    block: dict[str, Annotated[int, BeforeValidator(_whole(1, 4096))]] = {}
    multipliers: Annotated[Any, BeforeValidator(_multipliers)] = None
    share: Annotated[Any, BeforeValidator(_share)] = False
    group: Annotated[int, BeforeValidator(_whole(1, MX_BLOCK, power_of_two=True))] | None = None
    lanes: Annotated[int, BeforeValidator(_whole(1, 1024, power_of_two=True))] = 1
    buffers: Annotated[int, BeforeValidator(_whole(1, 64))] = 2
    operand_rate: Annotated[int, BeforeValidator(_whole(1, 64))] = 4
    bus: Annotated[int, BeforeValidator(_whole(32, 1024, power_of_two=True))] = 512
    ports: Annotated[Any, BeforeValidator(_ports)] = 1
    panel_lines: Annotated[int, BeforeValidator(_whole(1, 65536))] | None = None
    limits: dict[str, Annotated[int, BeforeValidator(_whole(1, MAX_SIZE))]] = {}
    stages: dict[str, Annotated[int, BeforeValidator(_whole(0, 32))]] = {}
    clock: Annotated[Any, BeforeValidator(_clock)] = None
    device: str | None = None


class MappingKeys(Style):
    style: StyleName | None = None
    styles: dict[StyleName, Style] = {}


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    sizes: dict[Name, Annotated[Any, BeforeValidator(_size)]]
    params: dict[Name, Real] = {}
    inputs: dict[Name, Shape] = {}
    outputs: dict[Name, Shape]
    indices: dict[Name, Name]
    domain: Annotated[str, BeforeValidator(_conjunction)] | None = None
    pad: dict[str, Real] = {}
    test: dict[str, str] = {}
    for_each: dict[Name, Annotated[Any, BeforeValidator(_axis)]] = {}
    views: Annotated[str, BeforeValidator(_block_of_text)] | None = None
    recurrences: Annotated[str, BeforeValidator(_block_of_text)]
    mapping: MappingKeys = MappingKeys()

    def document(self) -> dict[str, Any]:
        """The keys that were given, as plain data. It always has a mapping."""
        given = self.model_dump(exclude_unset=True)
        return given | {"mapping": given.get("mapping", {})}


def validate(root: Located) -> Spec:
    try:
        return Spec.model_validate(root.plain())
    except ValidationError as failure:
        # A misspelt key also makes the right one missing; the misspelling is the better report.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _located(error, root) from None


def _located(error: Mapping[str, Any], root: Located) -> CosmotronError:
    path = [step for step in error["loc"] if step != "[key]"]
    node = root.at(*path)
    place = node.key if "[key]" in error["loc"] else node.position
    dotted = ".".join(step for step in path if isinstance(step, str))
    refusal = error.get("ctx", {}).get("error")
    if isinstance(refusal, _Refusal):
        owner = dotted.rpartition(".")[0] if "[key]" in error["loc"] else dotted
        return CosmotronError(f"{owner}: {refusal.args[0]}", place, refusal.args[1])
    if error["type"] == "extra_forbidden":
        return CosmotronError(f"unknown key {path[-1]!r}", node.key, _key_remedy(path))
    if error["type"] == "missing":
        required = [key for key, field in Spec.model_fields.items() if field.is_required()]
        remedy = f"A spec needs: {', '.join(required)}."
        return CosmotronError(f"the key '{dotted}' is missing or empty", node.key, remedy)
    kind, example = {
        "list_type": ("a list", "[a, b]"),
        "string_type": ("text", "k <= i" if dotted == "domain" else "name"),
    }.get(error["type"], ("a map", "{name: value}"))
    cause = f"{dotted or 'the spec'}: expected {kind}, found {_shown(error['input'])}"
    return CosmotronError(cause, place, f"Write it as `{example}`.")


def _key_remedy(path: list[Any]) -> str:
    key = path[-1]
    if len(path) == 1 and key in MappingKeys.model_fields:
        return f"It belongs under `mapping`, as mapping.{key}."
    if len(path) > 1 and key in Spec.model_fields:
        return "It belongs at the top of the spec, not in a mapping."
    models: dict[int, type[BaseModel]] = {1: Spec, 2: MappingKeys}
    return suggest(key, models.get(len(path), Style).model_fields)
