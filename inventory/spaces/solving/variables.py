"""The variables that stand for options in a formula."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.solving.circuit import TRUE, Circuit


class Variables:
    """The boolean variables that encode the options of a space.

    Each option has bits that spell its value's position, and a literal that says it is active.

    An inactive option's bits are all zero, so a configuration is exactly one solution.
    """

    def __init__(self, circuit: Circuit, options: Mapping[str, Option]) -> None:
        self.options, self._circuit = options, circuit
        self.bits: dict[str, list[int]] = {}
        self.active: dict[str, int] = {}
        for name, option in options.items():
            last = len(option.values) - 1
            bits = self.bits[name] = [circuit.variable() for _ in range(last.bit_length())]
            active = self.active[name] = circuit.variable() if option.conditional else TRUE
            in_range = TRUE  # a chain of gates, where clauses would tie all the bits together
            for place, bit in enumerate(bits):
                circuit.require([active, -bit])
                in_range = (circuit.any if last >> place & 1 else circuit.all)([-bit, in_range])
            circuit.require([in_range])
        self._layout = [
            (name, self.bits[name][::-1], self.active[name], option.values)
            for name, option in options.items()
        ]

    def literals(self, name: str, value: Value | None) -> list[int]:
        """The literals that all hold just when the option has this value."""
        if value is None:
            return [-self.active[name]]
        position = self.options[name].position(value)
        if position is None:
            return [-TRUE]
        spelled = [bit if position >> place & 1 else -bit for place, bit in enumerate(self.bits[name])]
        return spelled if position else [self.active[name], *spelled]

    def equals(self, name: str, value: Value | None) -> int:
        return self._circuit.all(self.literals(name, value))

    def assignments(self, names: Sequence[str]) -> Iterator[tuple[int, Configuration]]:
        """Each combination of these options' values, with the number that `joined` spells for it."""
        for positions in product(*(range(len(self.options[name].values)) for name in names)):
            pattern = shift = 0
            for name, position in zip(names, positions, strict=True):
                pattern |= position << shift
                shift += len(self.bits[name])
            yield pattern, {n: self.options[n].values[p] for n, p in zip(names, positions, strict=True)}

    def joined(self, names: Iterable[str]) -> list[int]:
        return [bit for name in names for bit in self.bits[name]]

    def one_of(self, configurations: Iterable[Configuration]) -> int:
        """Whether the options make one of these configurations."""
        bits = [bit for name in self.options for bit in (self.active[name], *self.bits[name])]
        patterns = []
        for configuration in configurations:
            pattern = shift = 0
            for name, option in self.options.items():
                if (position := option.position(configuration[name])) is not None:
                    pattern |= (2 * position + 1) << shift
                shift += 1 + len(self.bits[name])
            patterns.append(pattern)
        return self._circuit.member(bits, patterns)

    def decode(self, is_true: Callable[[int], bool]) -> Configuration:
        """The configuration that a solution stands for."""
        configuration: Configuration = {}
        for name, bits, active, values in self._layout:
            position = 0
            for bit in bits:
                position = position << 1 | is_true(bit)
            configuration[name] = values[position] if active == TRUE or is_true(active) else None
        return configuration
