"""Elaborates each distinct component once, however often it is placed."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from amaranth import ClockSignal, Instance, Module, ResetSignal, Value
from amaranth.hdl import ClockDomain
from amaranth.lib import wiring

from cosmotron.rtl.verilog.loops import combinational_paths
from cosmotron.rtl.verilog.netlist import Netlist

ComponentT = TypeVar("ComponentT", bound=wiring.Component)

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
    name: str
    component: wiring.Component


class _Placed(wiring.Component):
    def __init__(self, module: _Module) -> None:
        self._module: _Module | None = None
        super().__init__(module.component.signature)
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if self._module is None or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._module.component, name)

    def elaborate(self, platform: Any) -> Instance:
        assert self._module is not None
        wires = [("i" if is_input else "o", name, value) for name, is_input, value in ports(self)]
        clock = [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
        return Instance(self._module.name, *clock, *wires)


class Library:
    """The modules of one design. Every name starts with the design's prefix."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.netlists: dict[str, Netlist] = {}
        self.components: dict[str, wiring.Component] = {}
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
            module = self._modules[key] = _Module(self._fresh_name(component), component)
            self.components[module.name] = component
            domain = ClockDomain("sync")
            clock = {"clk": domain.clk, "rst": domain.rst}
            self.netlists[module.name] = netlist_of(
                component, component.elaborate(None), domain, clock
            )
        return self._modules[key]

    def _fresh_name(self, component: wiring.Component) -> str:
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(component).__name__).lower()
        stem = f"{self.prefix}_{getattr(component, 'module_name', words)}"
        taken = {name.lower() for name in self.components}
        names = (f"{stem}_{n}" if n else stem for n in range(len(taken) + 1))
        return next(name for name in names if name.lower() not in taken)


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
    netlist.paths = combinational_paths(netlist, library.netlists if library else {})
    return netlist
