"""Draws a random spec: recurrences, a domain, sizes and a mapping."""

import random
import sys

import yaml

SIZES = {"i": "M", "j": "N", "k": "K"}


def draw_spec(seed, *, small=False):
    """A spec as plain data. `small` keeps its hardware quick to build."""
    return _Drawing(random.Random(seed), small).spec()


class _Drawing:
    """A tile is one number, a matrix over the whole axes R and C, or a ragged piece of a tensor."""

    def __init__(self, rng, small):
        self.rng, self.small = rng, small
        self.indices = list(SIZES)[: rng.choice([1, 2, 2, 2, 2] + [3, 3] * (not small))]
        square = rng.random() < 0.5
        self.size = {index: "N" if square else SIZES[index] for index in self.indices}
        self.tiled = len(self.indices) < 3 and rng.random() < 0.35
        self.whole = [] if self.tiled else rng.choice([[], ["R", "C"]])
        self.domain = self._domain()
        self.variables = list("abc"[: rng.randint(1, 2 if small else 3)])
        self.inputs, self.outputs = {}, {}
        # Reads that all look backward in some order of some directions always have a schedule.
        self.order = rng.sample(self.indices, len(self.indices))
        self.direction = {index: rng.choice([1, 1, -1]) for index in self.indices}
        self.divides = rng.choice([0, 0.5])

    def chance(self, probability):
        return self.rng.random() < probability

    def spec(self):
        rng, lines = self.rng, []
        for variable in self.variables:
            if self.chance(0.25):
                self.direction[rng.choice(self.indices)] *= -1
            lines += self._definition(variable)
        for name in "YZ"[: rng.choice([1, 1, 2])]:
            lines += self._output(name, self.variables[-1] if name == "Y" else None)
        sizes = {name: rng.randint(3, 7) + 6 * self.tiled for name in self.size.values()}
        return {
            "name": "drawn",
            "sizes": sizes | {name: rng.randint(2, 3) for name in ["G", *self.whole]},
            "params": {"W": rng.randint(1, 3), "gain": 0.75},
            "inputs": self.inputs,
            "outputs": self.outputs,
            "indices": self.size,
            **({"domain": self.domain.format(**self._plain())} if self.domain else {}),
            "pad": dict.fromkeys(self.inputs, 0.25),
            "test": dict.fromkeys(self.inputs, "uniform"),
            "recurrences": "\n".join(lines),
            "mapping": self._mapping(sizes),
        }

    def _plain(self):
        return {index: index for index in self.indices}

    def _domain(self):
        if len(self.indices) == 1 or self.chance(0.55):
            return None
        a, b, *_ = (f"{{{index}}}" for index in self.rng.sample(self.indices, 2))
        shapes = [f"{a} <= {b}"] * 3 + [f"{a} < {b}", f"{b} - W <= {a} <= {b}", f"{a} + {b} <= 5"]
        return self.rng.choice([*shapes, f"2 * {a} <= {b}", f"{a} != {b}"])

    def _condition(self):
        a, b = self.rng.choice(self.indices), self.rng.choice(self.indices)
        simple = [f"{a} >= 2", f"{a} == last({a})", f"{a} == 0", f"{a} % 2 == 0", f"{a} < W"]
        simple += [f"{a} < {self.size[a]} // 2", f"{a} % 3 == 1"]
        simple += [f"{a} == {b}", f"{a} < {b}", f"{a} // 2 == {b}"] * (a != b)
        condition = self.rng.choice(simple)
        if self.chance(self.divides):
            condition = f"{self._divided(a)} {self.rng.choice(['==', '<', '>'])} {b} % G"
        return f"({condition} or {b} == 1)" if self.chance(0.15) else condition

    def _definition(self, variable):
        """Equations that hold where their reads exist, then one that holds anywhere."""
        left, lines = f"{variable}({','.join(self.indices)})", []
        for _ in range(self.rng.choice([1, 1, 2])):
            reads = [self._read(variable) for _ in range(self.rng.choice([1, 1, 2]))]
            guards = [guard for _, guards in reads for guard in guards]
            guards += [self._condition()] * self.chance(0.25)
            value = self._combine([text for text, _ in reads] + [self._leaf()] * self.chance(0.6))
            lines.append(f"{left} = {value}" + f"  if {' and '.join(guards)}" * bool(guards))
        earlier = self.variables[: self.variables.index(variable)]
        nearby = [f"{self.rng.choice(earlier)}({','.join(self.indices)})"] if earlier else []
        return [*lines, f"{left} = {self._combine([self._load(), *nearby])}"]

    def _read(self, reader):
        """A read of a variable, and the conditions under which it is defined and acyclic."""
        rng, point, guards = self.rng, self._plain(), []
        earlier = self.variables[: self.variables.index(reader)]
        if earlier and self.chance(0.5):
            variable, free = rng.choice(earlier), self.indices
        else:
            variable = reader if self.chance(0.7) else rng.choice(self.variables)
            level = rng.randrange(len(self.order))
            index, free = self.order[level], self.order[level + 1 :]
            step = self.direction[index]
            if self.chance(0.8):
                point[index] = f"{index} - {step * rng.choice([1, 1, 1, 2, 3])}"
            else:
                point[index] = self._elsewhere(index)
                guards.append(f"{point[index]} {'<' if step > 0 else '>'} {index}")
        for index in free:
            if self.chance(0.4 + self.divides / 2):
                point[index] = self._elsewhere(index)
        guards += [f"0 <= {at} <= last({i})" for i, at in point.items() if at != i]
        if self.domain:
            guards.append(self.domain.format(**{i: f"({at})" for i, at in point.items()}))
        return f"{variable}({', '.join(point.values())})", guards

    def _divided(self, index):
        """A quotient, a remainder, or the index turned or skewed within its group."""
        by = self.rng.choice(["2", "3", "G", f"array({index})", f"array({index})"])
        turn = self.rng.choice(["+ 1", "- 1", f"+ {self.rng.choice(self.indices)}"])
        turned = f"({index} {turn}) % {by}"
        forms = [f"{index} // {by}", f"{index} % {by}", f"{index} // {by} * {by}", turned]
        forms += [f"{index} - {index} % {by} + {turned}"] * 3
        return self.rng.choice([*forms, f"({index} {turn}) % (last({index}) + 1)"])

    def _elsewhere(self, index):
        if self.chance(self.divides):
            return self._divided(index)
        others = [other for other in self.indices if other != index]
        usual = [f"{index} - 1", f"{index} + 1", "0", f"last({index})", *others]
        rare = [f"last({index}) - {index}", f"{index} // 2", f"2 * {index}", f"{index} - W", "1"]
        return self.rng.choice(usual if self.chance(0.85) else rare)

    def _axes(self):
        some = self.rng.sample(self.indices, self.rng.randint(1, len(self.indices)))
        return self.indices if self.tiled else some

    def _load(self, axes=None):
        rng, axes = self.rng, axes or self._axes()
        name = "X" + "".join(axes)
        self.inputs[name] = [self.size[index] for index in axes] + self.whole
        shifts = ["+ 1", "- 1", *(f"+ {index}" for index in axes)]
        at = [f"{index} {rng.choice(shifts)}" if self.chance(0.15) else index for index in axes]
        if self.chance(self.divides):
            axis = rng.randrange(len(axes))
            at[axis] = self._divided(axes[axis])
        return f"{name}[{', '.join(at + [':'] * len(self.whole))}]"

    def _leaf(self):
        scalars = ["0.5", "gain", f"{self.rng.choice(self.indices)} * 0.125"]
        return self._load() if self.chance(0.75) else self.rng.choice(scalars)

    def _combine(self, terms):
        value, *rest = terms
        for term in rest:
            forms = ["({} + {})", "({} - {})", "({} - {})", "max({}, {})", "min({}, 1) * {}"]
            value = self.rng.choice(forms).format(value, term)
        if self.chance(0.1):
            value = f"{self.rng.choice(['relu', 'relu', 'silu', 'gelu', 'tanh'])}({value})"
        if self.whole and self.chance(0.3):
            self.inputs["G"] = ["C", "C"]
            forms = ["({0} - rowmax({0}))", "({0} - colsum({0}) * 0.25)", "({} @ G[:,:])"]
            value = self.rng.choice(forms).format(value)
        if self.tiled and self.chance(0.3):
            value = "({0} - {1}({0}))".format(
                value, self.rng.choice(["rowmax", "rowsum", "colmax"])
            )
        return value

    def _output(self, name, variable):
        rng, point = self.rng, self._plain()
        axes = self._axes()
        for index in self.indices:
            if index not in axes:
                point[index] = rng.choice([f"last({index})", f"last({index})", "0", axes[0]])
        guards = [f"{at} <= last({i})" for i, at in point.items() if at in axes and at != i]
        if self.domain:
            guards.append(self.domain.format(**point))
        guards += [self._condition()] * self.chance(0.15)
        self.outputs[name] = [self.size[index] for index in axes] + self.whole
        left = f"{name}[{', '.join(axes + [':'] * len(self.whole))}]"
        value = f"{variable or rng.choice(self.variables)}({', '.join(point.values())})"
        value += f" * {rng.choice(self.variables)}({', '.join(point.values())})" * self.chance(0.2)
        value = self._combine([value] + [self._load(axes)] * self.chance(0.3))
        lines = [f"{left} = {value}" + f"  if {' and '.join(guards)}" * bool(guards)]
        return lines + [f"{left} = {self._load(axes)}"] * self.chance(0.3 * bool(guards))

    def _mapping(self, sizes):
        rng = self.rng
        count = 1 if self.small else rng.randint(1, min(2, len(self.indices)))
        pes = [2, 3] if self.small else [1, 2, 2, 3, 3, 4] + [5] * (count == 1)
        mapping = {
            "format": rng.choice(["fp32", "fp32", "bf16"]),
            "space": rng.sample(self.indices, count),
            "array": [rng.choice(pes) for _ in range(count)],
            "bus": rng.choice([32, 64]),
        }
        optional = {
            "order": self.order,
            "block": {rng.choice(self.indices): rng.randint(1, 4)},
            "move": {name: rng.choice(["shift", "broadcast"]) for name in self.inputs},
            "buffers": rng.randint(1, 3),
            "lanes": rng.choice([2, 4]),
        }
        mapping |= {key: value for key, value in optional.items() if self.chance(0.2)}
        if self.tiled:
            mapping["tile"] = dict.fromkeys(sizes, rng.randint(2, 3))
        return mapping


if __name__ == "__main__":
    print(yaml.safe_dump(draw_spec(sys.argv[1]), sort_keys=False))
