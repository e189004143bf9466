"""`perfcamp space`."""

import sys
import textwrap
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from inventory.errors import listing
from inventory.spaces.expressions import names
from inventory.spaces.options import NumberRange, Option
from inventory.tables.cells import printable
from orchestrator.cli.flags import (
    Json,
    Source,
)
from orchestrator.cli.printing import print_json, say
from orchestrator.wording import (
    NEARLY_UNIFORM,
    value_text,
)

if TYPE_CHECKING:
    from inventory.spaces.solving.analysis import Level
    from inventory.spaces.space import Space


def space(
    source: Source,
    timeout: Annotated[
        float, typer.Option(min=0, max=1e6, metavar="SECONDS", help="When to give up counting.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Show the options, and count the valid configurations."""
    from inventory import load_space
    from inventory.spaces.solving.analysis import clashing, fixed_options
    from inventory.spaces.solving.population import Population

    sys.set_int_max_str_digits(0)  # a count may have more digits than Python will print
    space = load_space(source)
    population = Population(space)
    is_continuous = any(one.is_continuous for one in space.options.values())
    if population.size is None and not is_continuous:
        say(f"Counting, for at most {timeout:g} s.")
    count = population.size if is_continuous else population.count(timeout)
    is_endless = is_continuous and count != 0
    clash = clashing(space) if count == 0 else []
    never_on, never_off = (
        [_level(one) for one in levels] for levels in (fixed_options(space) if count != 0 else ([], []))
    )
    if as_json:
        print_json(
            {
                "options": len(space.options),
                "configurations": None if is_endless else count,
                "continuous": is_endless,
                "names": list(space.options),
                "never_on": never_on,
                "never_off": never_off,
                "clash": [{"constraint": one.text, "where": one.where} for one in clash],
                "uniform": population.uniform,
            }
        )
        return
    lines = [
        *_tree(space),
        "",
        f"options         {len(space.options):,}",
        "configurations  "
        + ("endless, since an option is continuous" if is_endless else _count(count, timeout)),
    ]
    for label, found in (("never on        ", never_on), ("never off       ", never_off)):
        lines += textwrap.wrap(
            ", ".join(found),
            110,
            initial_indent=label,
            subsequent_indent=" " * len(label),
            break_on_hyphens=False,
        )
    if clash:
        lines += ["", "These constraints clash. Loosen or remove one:", *(f"  {one}" for one in clash)]
    if not population.uniform:
        lines += ["", NEARLY_UNIFORM]
    print(printable("\n".join(lines)))


def _level(level: "Level") -> str:
    name, value = level
    return name if value is True else f"{name}={value}"


def _count(count: int | None, seconds: float) -> str:
    from inventory.spaces.solving.counter import has_counter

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
        steps = ", continuous" if option.is_continuous else f" in steps of {values.step}" * (values.step != 1)
        parts = [f"{values[0]} to {values[-1]}{steps}" + ", logarithmic" * option.is_logarithmic]
    else:
        parts = [listing(map(value_text, values))]
    parts += ["a workload"] * option.is_workload
    if option.default is not None and not option.role:
        parts.append(f"default {value_text(option.default)}")
    if option.when and not option.parent:
        parts.append(f"when {option.when.text}")
    return f"({'; '.join(parts)})"
