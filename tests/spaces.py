"""Small spaces for tests, and their configurations by brute force."""

from itertools import product

from hypothesis import strategies as st

from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space


def option(name, values, when=None):
    kind = {bool: "switch", str: "choice"}.get(type(values[0]), "number")
    return Option(
        name, kind, values if isinstance(values, NumberRange) else tuple(values), when and parse(when, name)
    )


def space(*constraints, when=None, **options):
    made = [option(name, values, (when or {}).get(name)) for name, values in options.items()]
    return Space(made, [parse(text, f"constraint {n}") for n, text in enumerate(constraints, 1)])


def brute_force(space):
    every = product(*(option.values for option in space.options.values()))
    configurations = (space.deactivate(space.configuration(key)) for key in every)
    return {space.key(one) for one in configurations if not space.broken(one)}


SWITCH = (False, True)


def _joined(parts, operators):
    return st.builds("({} {} {})".format, parts, st.sampled_from(operators), parts)


numbers = st.recursive(
    st.sampled_from(["x", "y", "z", "a", "b", "0", "1", "2", "3", "0.5", "(-2)"]),
    lambda inner: (
        _joined(inner, "+-*/%")
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner)
        | st.builds("abs({})".format, inner)
        | st.builds("({} ** 2)".format, inner)
        | st.sampled_from(["(2 ** x)", "log2(y)"])
    ),
    max_leaves=4,
)
conditions = st.recursive(
    st.sampled_from(
        ["a", "b", "c == 'p'", "c != 'q'", "c in ['q', 'r']", "x not in [0, 1]", "0 < x <= y", "active(y)"]
    )
    | _joined(numbers, ["==", "!=", "<", "<=", ">", ">="]),
    lambda inner: (
        _joined(inner, ["and", "or", "=>", "<=>"])
        | st.builds("(not {})".format, inner)
        | st.builds("at_most_one({}, {}, {})".format, inner, inner, inner)
    ),
    max_leaves=4,
)
spaces = st.builds(
    lambda constraints, when: space(
        *constraints,
        when=when,
        a=SWITCH,
        b=SWITCH,
        c="pqr",
        x=NumberRange(-2, 1, 5),
        y=NumberRange(0, 0.5, 3),
        z=(1, 4, 9),
    ),
    st.lists(conditions, max_size=3),
    st.fixed_dictionaries(
        {},
        optional={
            "b": st.sampled_from(["a", "x > 0"]),
            "c": st.just("not b"),
            "y": st.sampled_from(["b", "c != 'p'"]),
            "z": st.just("a or y > 0"),
        },
    ),
)
