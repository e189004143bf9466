"""A comparison's table of old, new and change, as cells of text that every format shows."""

from collections.abc import Mapping
from typing import NamedTuple

from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.changes import Change, Findings, Row, Standing
from perfcamp.orchestrator.wording import percent, quantity, settings, value_text

_PRECISE = 0.015  # the margin below which a change gets a decimal


class Cells(NamedTuple):
    """One row. Only its label has users' text."""

    label: str
    figures: list[str]
    remark: str
    row: Row


class ChangeTable:
    """The worst row comes first."""

    def __init__(self, findings: Findings, units: Mapping[str, str]) -> None:
        self._findings, self._units = findings, units
        failing = (region.example for region in findings.regions if not region.metric)
        gaps = (example for gap in findings.uncompared for example in gap.examples)
        listed = [*(row.configuration for row in findings.table), *failing, *gaps]
        names = dict.fromkeys(name for configuration in listed for name in configuration)
        varying = [name for name in names if len({row.get(name) for row in listed}) > 1 or name == BENCHMARK]
        self._shown = varying or list(names)
        figures = ["old", "new", "change", *(["95% interval", "pairs"] if findings.is_paired else [])]
        self.header = [
            self._shown[0] if len(self._shown) == 1 else "configuration" if names else "",
            *figures,
        ]
        self.rows = list(map(self._cells, findings.table))

    def label(self, configuration: Configuration) -> str:
        """Without the options that all rows share."""
        shown = {name: configuration.get(name) for name in self._shown}
        return value_text(*shown.values()) if len(shown) == 1 else settings(shown)

    def _cells(self, row: Row) -> Cells:
        findings, label = self._findings, self.label(row.configuration)
        if len(findings.goals) > 1 or not label:
            label = f"{label}: {row.metric}" if label else row.metric
        figures = [quantity(value or 0, self._units.get(row.metric, "")) for value in (row.old, row.new)]
        figures.append(_signed(row.change, row) if is_relative(row) else "to 0" if row.old else "from 0")
        if findings.is_paired:
            is_known = is_relative(row) and (row.pairs > 1 or row.low < row.high)
            figures += [interval(row) if is_known else "", str(row.pairs)]
        remark = "" if row.standing in (Standing.CLEARED, Standing.OPEN) else str(row.standing)
        if row.standing == Standing.OPEN and findings.method == "each":
            remark = "undecided"
        return Cells(label, figures, remark, row)


def is_relative(change: Change) -> bool:
    """A change from or to zero is no percentage."""
    return (change.old == 0) == (change.new == 0)


def rounded(fraction: float, change: Change) -> str:
    """To the digits that the change's interval supports."""
    return percent(round(fraction, 2 if change.high - change.change >= _PRECISE else 3))


def interval(change: Change) -> str:
    return f"{_signed(change.low, change)} to {_signed(change.high, change)}"


def _signed(fraction: float, change: Change) -> str:
    amount = rounded(abs(fraction), change)
    return amount if amount == "0%" else ("-" if fraction < 0 else "+") + amount
