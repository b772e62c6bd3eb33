"""The document of a kernel while Python writes it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import reduce

from pydantic import TypeAdapter, ValidationError

from cosmotron.errors import CosmotronError, Position
from cosmotron.inputs import limits
from cosmotron.inputs.located import Located
from cosmotron.lang.python.text import Phrase, Token, Traced, caller, infix, joined, mistake
from cosmotron.lang.spec.schema import Name, Spec

_NAME = TypeAdapter(Name)


def checked_name(name: object) -> str:
    """Names become part of the equations' text, so they are checked before the spec is."""
    try:
        return str(_NAME.validate_python(name))
    except ValidationError as failure:
        raise mistake(*failure.errors()[0]["ctx"]["error"].args) from None


class Draft:
    def __init__(self, name: str) -> None:
        self.name = checked_name(name)
        self.position = caller()
        self.variables: dict[str, Position] = {}
        self.first_reads: dict[str, Position] = {}
        self.defined: set[str] = set()
        """The variables that have an equation."""
        self.calls_on_integers: dict[tuple[str, int], Position] = {}
        """By function and number of arguments. Their text is that of a variable's read."""
        self._keys = {"name": Located(self.name, self.position)}
        self._lines: dict[str, list[Phrase]] = {"views": [], "recurrences": []}
        self._domain: Phrase | None = None
        self._conditions: list[Phrase] = []
        self._idle_conditions: dict[object, Position] = {}

    def declared(self, key: str) -> Mapping[str, Located]:
        return self._keys[key].value if key in self._keys else {}

    def declare(self, key: str, name: str, value: Located) -> None:
        name = checked_name(name)
        if earlier := self.declared(key).get(name):
            raise _declared_twice(name, earlier.position)
        self.merge(key, Located({name: value}, value.position))

    def declare_variable(self, name: str) -> None:
        if earlier := self.variables.get(checked_name(name)):
            raise _declared_twice(name, earlier)
        self.variables[name] = caller()

    def merge(self, key: str, value: Located) -> None:
        self._keys[key] = self._keys[key].merged(value) if key in self._keys else value

    def restrict(self, condition: Phrase) -> None:
        self._domain = _all_of([self._domain, condition] if self._domain else [condition])
        self._keys["domain"] = Traced.from_tokens(self._domain.tokens, caller())

    def when(self, condition: Phrase) -> AbstractContextManager[None]:
        @contextmanager
        def block() -> Iterator[None]:
            del self._idle_conditions[block]
            self._conditions.append(condition)
            try:
                yield
            finally:
                self._conditions.pop()

        self._idle_conditions[block] = caller()
        return block()

    def add_equation(self, target: Phrase, value: Phrase) -> None:
        guard = ("  if ", _all_of(self._conditions)) if self._conditions else ()
        self._add_line("recurrences", joined(target, " = ", value, *guard))

    def add_view(self, target: Phrase, source: Phrase) -> None:
        self._add_line("views", joined(target, " = ", source))

    def _add_line(self, key: str, line: Phrase) -> None:
        lines = [*self._lines[key], line]
        if len(lines) > limits.EQUATIONS:
            raise mistake(f"more than {limits.EQUATIONS} equations", "Split the design.")
        if sum(len(line.text) for line in lines) > limits.FILE_BYTES:
            cause = f"the {key} are longer than {limits.FILE_BYTES // 1024} KiB when written out"
            raise mistake(cause, "Give what they repeat a variable of its own.")
        self._lines[key] = lines

    def document(self) -> Located:
        """What has been written so far, with the keys in their usual order."""
        keys = dict(self._keys)
        for key, lines in self._lines.items():
            if tokens := [token for line in lines for token in (*line.tokens, Token("\n"))]:
                keys[key] = Traced.from_tokens(tokens, tokens[0].position or self.position)
        ordered = Located({k: keys[k] for k in Spec.model_fields if k in keys}, self.position)
        return replace(ordered, key_position=self.position)

    def finished(self) -> Located:
        """The document, unless it would not say what the program does."""
        for place in self._idle_conditions.values():
            remedy = "Write `with k.when(...):`, and indent its equations."
            raise CosmotronError("this condition governs no equation", place, remedy)
        for name, place in self.first_reads.items():
            if name not in self.defined:
                remedy = f"Add one, as {name}[{', '.join(self.declared('indices'))}] = VALUE."
                raise CosmotronError(f"no equation defines the variable {name}", place, remedy)
        for (name, count), place in self.calls_on_integers.items():
            if name in self.defined and count == len(self.declared("indices")):
                cause = f"in the spec, this call of {name} would read the variable {name}"
                raise CosmotronError(cause, place, "Rename the variable.")
        return self.document()


def _all_of(conditions: list[Phrase]) -> Phrase:
    return reduce(lambda left, right: infix(left, "and", right), conditions)


def _declared_twice(name: str, earlier: Position) -> CosmotronError:
    return mistake(f"'{name}' is already declared, at {earlier}", "Give this one another name.")
