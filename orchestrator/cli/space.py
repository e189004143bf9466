"""`perfcamp space`."""

import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.inventory.spaces.expressions import names
from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import Json, Source
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import NEARLY_UNIFORM, value_text

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.space import Space


def space(
    source: Source,
    timeout: Annotated[
        float, typer.Option(min=0, max=1e6, metavar="SECONDS", help="When to give up counting.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Show the options, and count the valid configurations."""
    from perfcamp.inventory.campaigns.definition import load_space
    from perfcamp.orchestrator.operations.space import summarize_space
    from perfcamp.orchestrator.terminal import Terminal

    sys.set_int_max_str_digits(0)  # a count may have more digits than Python will print
    space = load_space(source)
    found = summarize_space(space, timeout, Terminal())
    if as_json:
        print_json(asdict(found))
        return
    lines = [*_tree(space), "", f"options         {len(space.options):,}"]
    if found.continuous:
        lines.append("configurations  endless, since an option is continuous")
    else:
        lines.append(f"configurations  {_count(found.configurations, timeout)}")
    wrapper = textwrap.TextWrapper(110, subsequent_indent=" " * 16, break_on_hyphens=False)
    for label, levels in (("never on", found.never_on), ("never off", found.never_off)):
        wrapper.initial_indent = label.ljust(16)
        lines += wrapper.wrap(", ".join(levels))
    if found.clash:
        lines += ["", "These constraints clash. Loosen or remove one:"]
        lines += (f"  {clash['constraint']}    ({clash['where']})" for clash in found.clash)
    if not found.uniform:
        lines += ["", NEARLY_UNIFORM]
    print(printable("\n".join(lines)))


def _count(count: int | None, seconds: float) -> str:
    from perfcamp.inventory.spaces.solving.counter import has_counter

    if count is None and not has_counter():
        return "unknown: to count these constraints, install the extra `count`. Sampling works without it."
    if count is None:
        return (
            f"unknown: not counted within {seconds:g} s. Sampling still works. Raise --timeout to try longer."
        )
    return f"{count:,}" if count < 10**15 else f"about {Decimal(count):.2e}, exactly {count}"


def _tree(space: "Space") -> Iterator[str]:
    """A conditional option stands under the one option that its condition names."""
    children: dict[str | None, list[Option]] = {}
    for option in space.options.values():
        deciding = names(option.when.expression) if option.when else []
        children.setdefault(option.parent or (deciding[0] if len(deciding) == 1 else None), []).append(option)
    pending = [(option, "", "") for option in reversed(children.get(None, []))]
    while pending:
        option, branch, stem = pending.pop()
        yield f"{branch}{option.name}  {_describe(option)}"
        for place, child in enumerate(reversed(children.get(option.name, []))):
            pending.append((child, stem + ("├─ " if place else "└─ "), stem + ("│  " if place else "   ")))


def _describe(option: Option) -> str:
    values = option.values
    if option.kind == "switch":
        parts = [option.role or "switch"]
    elif isinstance(values, NumberRange):
        steps = f" in steps of {values.step}" if values.step != 1 else ""
        if option.is_continuous:
            steps = ", continuous"
        parts = [f"{values[0]} to {values[-1]}{steps}" + (", logarithmic" if option.is_logarithmic else "")]
    else:
        parts = [", ".join(map(value_text, values))]
    if option.is_workload:
        parts.append("a workload")
    if option.default is not None and not option.role:
        parts.append(f"default {value_text(option.default)}")
    if option.when and not option.parent:
        parts.append(f"when {option.when.text}")
    return f"({'; '.join(parts)})"
