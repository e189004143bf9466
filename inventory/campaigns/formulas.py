"""Metrics that are calculated from other metrics and from options."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.spaces.checking import check_number
from perfcamp.inventory.spaces.evaluation import UNDEFINED, Evaluation
from perfcamp.inventory.spaces.expressions import Condition, names
from perfcamp.inventory.spaces.options import Configuration, Option, metrics_as_options


class NoValueError(Exception):
    """A run has worked, but does not give one of its metrics. The message says why, and follows "it"."""


class Formulas:
    """The formulas of a campaign by their metric's name, each after those that it mentions."""

    def __init__(self, written: Mapping[str, Condition]) -> None:
        mentions = {name: names(formula.expression) for name, formula in written.items()}
        try:
            order = list(TopologicalSorter(mentions).static_order())
        except CycleError as error:
            circle = error.args[1]
            why = f"formulas depend on each other in a circle: {' -> '.join(circle)}"
            raise InputError(
                written[circle[0]].where, why, "Write one of these formulas without the others."
            ) from None
        self.by_name = {name: written[name] for name in order if name in written}
        self.inputs = [name for name in order if name not in written]  # options and measured metrics

    def needs(self, metric: str) -> list[str]:
        """The options and measured metrics that it follows from, or itself if it has no formula."""
        if metric not in self.by_name:
            return [metric]
        terms = names(self.by_name[metric].expression)
        return list(dict.fromkeys(name for term in terms for name in self.needs(term)))

    def check(self, options: Mapping[str, Option], metrics: Collection[str]) -> None:
        known = metrics_as_options(metrics) | dict(options)
        for formula in self.by_name.values():
            for name in names(formula.expression):
                if name not in known:
                    why = f"there is no metric or option '{name}'"
                    raise InputError(formula.where, why, suggest(name, known))
            check_number(formula, known)

    def applied(
        self, options: Mapping[str, Option], configuration: Configuration, measured: Mapping[str, float]
    ) -> dict[str, float]:
        """The metrics, with those that follow from them and are not among them yet."""
        metrics = dict(measured)
        for name, formula in self.by_name.items():
            values = {**metrics, **configuration}
            mentioned = names(formula.expression)
            if name in metrics or not all(map(values.__contains__, mentioned)):
                continue
            try:
                evaluation = Evaluation(metrics_as_options(metrics) | dict(options), values)
                metrics[name] = float(evaluation.value(formula.expression))
            except (*UNDEFINED, TypeError):  # the latter for an inactive option
                given = ", ".join(
                    f"{term} {'inactive' if values[term] is None else values[term]}" for term in mentioned
                )
                raise NoValueError(
                    f"has no value for {name} = {shorten(formula.text)}, with {given}"
                ) from None
        return metrics
