"""Elaborates each distinct component once, however often it is placed."""

from __future__ import annotations

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from amaranth import ClockSignal, Instance, Module, ResetSignal, Value
from amaranth.hdl import ClockDomain
from amaranth.lib import wiring

from cosmotron.rtl.verilog.attributes import Requests
from cosmotron.rtl.verilog.datasheet import Datasheet, Described, distinct_names
from cosmotron.rtl.verilog.loops import combinational_paths
from cosmotron.rtl.verilog.netlist import Netlist
from cosmotron.rtl.verilog.printer import print_module
from cosmotron.rtl.verilog.rams import Ram, move_rams

ComponentT = TypeVar("ComponentT", bound=Described)

_active: ContextVar[Library | None] = ContextVar("library", default=None)


def shared(factory: Callable[..., ComponentT], *args: Hashable, **options: Hashable) -> ComponentT:
    """`factory(*args, **options)`, as an instance of one Verilog module for equal arguments.

    Outside `Library.collecting` it is the component itself, which Amaranth can simulate. Inside,
    it is a stand-in with the component's ports and other attributes.
    """
    library = _active.get()
    if library is None:
        return factory(*args, **options)
    return cast(ComponentT, _Placed(library.module(factory, args, options)))


def identifier(symbol: str) -> str:
    """A symbol such as `M.tiles` as part of a Verilog name."""
    return re.sub(r"\W", "_", symbol)


def ports(component: wiring.Component) -> Iterator[tuple[str, bool, Value]]:
    """Each port that has bits: its flat name, whether it is an input, and its value."""
    for path, member, value in component.signature.flatten(component):
        if len(Value.cast(value)):
            yield "_".join(map(str, path)), member.flow == wiring.In, Value.cast(value)


@dataclass(frozen=True)
class _Module:
    key: str
    """Stands for its name until all modules are known."""
    component: wiring.Component


class _Placed(wiring.Component):
    def __init__(self, module: _Module) -> None:
        self._module: _Module | None = None
        super().__init__(module.component.signature)
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if self._module is None or name.startswith("_"):
            raise AttributeError(name)
        # A property may gather ports, which must be this copy's.
        defined = getattr(type(self._module.component), name, None)
        if isinstance(defined, property):
            return defined.__get__(self)
        return getattr(self._module.component, name)

    def elaborate(self, platform: object) -> Instance:
        assert self._module is not None
        wires = [("i" if is_input else "o", name, value) for name, is_input, value in ports(self)]
        clock = [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
        for _, _, signal in wires:
            signal.name = ""  # The printer names what drives a pin after the instance.
        return Instance(self._module.key, *clock, *wires)


class Library:
    """The modules of one design. Every name starts with the design's prefix."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.netlists: dict[str, Netlist] = {}
        self._sheets: dict[str, Datasheet] = {}
        self._modules: dict[Hashable, _Module] = {}

    @contextmanager
    def collecting(self) -> Iterator[None]:
        token, thresholds = _active.set(self), gc.get_threshold()
        # Netlists are millions of small objects that all stay alive, so scanning them is wasted.
        gc.set_threshold(200_000)
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)
            _active.reset(token)

    def module(
        self, factory: Callable[..., Any], args: tuple[Hashable, ...], options: dict[str, Hashable]
    ) -> _Module:
        key = (factory, args, tuple(sorted(options.items())))
        if key not in self._modules:
            component = factory(*args, **options)
            module = self._modules[key] = _Module(f"module{len(self._modules)}", component)
            domain = ClockDomain("sync", reset_less=factory is Ram)
            clock = {"clk": domain.clk} | ({} if factory is Ram else {"rst": domain.rst})
            body = component.elaborate(None)
            self.netlists[module.key] = netlist_of(component, body, domain, clock)
            self._sheets[module.key] = component.datasheet
        return self._modules[key]

    def names(self) -> dict[str, str]:
        """The Verilog name for each key of `netlists`. Modules that read the same share one."""
        alike: dict[str, list[str]] = defaultdict(list)
        original: dict[str, str] = {}
        for key, sheet in self._sheets.items():
            others = alike[repr(sheet)]
            text = others and print_module("", self.netlists[key], original)
            same = (o for o in others if print_module("", self.netlists[o], original) == text)
            original[key] = next(same, key)
            if original[key] == key:
                others.append(key)
        names = distinct_names({key: self._sheets[key] for key in original.values()})
        return {key: f"{self.prefix}_{names[first]}" for key, first in original.items()}

    def modules(self, names: Mapping[str, str]) -> dict[str, Netlist]:
        """The netlist that is printed for each name."""
        return {name: self.netlists[key] for key, name in names.items()}

    def files(
        self, names: Mapping[str, str], requests: Mapping[str, Requests] | None = None
    ) -> dict[str, str]:
        """The text of each module, by the name of its file."""
        headers = {name: self._sheets[key].header() for key, name in names.items()}
        return {
            f"{name}.v": headers[name]
            + print_module(name, netlist, names, (requests or {}).get(name))
            for name, netlist in self.modules(names).items()
        }


def netlist_of(
    component: wiring.Component, body: Module, domain: ClockDomain, clock: dict[str, Value]
) -> Netlist:
    """The netlist of a component's elaborated body, with flat port names. It has no loop."""
    # Amaranth would warn of a component that it did not elaborate itself.
    component._MustUse__used = True
    body.domains.sync = domain
    wires = {name: (signal, True) for name, signal in clock.items()}
    wires |= {name: (value, is_input) for name, is_input, value in ports(component)}
    netlist, library = Netlist(body, wires), _active.get()
    if library and not isinstance(component, Ram):
        move_rams(netlist, lambda shape: library.module(Ram, (shape,), {}).key)
    placed = library.netlists if library else {}
    netlist.paths = combinational_paths(netlist, placed)
    for instance in netlist.instances.values():
        instance.pins = {port: instance.pins[port] for port in placed[instance.module].ports}
    return netlist
