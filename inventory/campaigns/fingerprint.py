"""What a campaign's results depend on, to tell whether stored ones still belong to its file.

The keys and values of a fingerprint are stored, so their spelling is part of the store's format. Only
`_PHRASES` and `changes` are wording.
"""

import json
from collections.abc import Collection
from dataclasses import replace

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.formulas import Formulas
from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import shorten
from perfcamp.inventory.names import BENCHMARK, SIDES
from perfcamp.inventory.spaces.expressions import unparse
from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.widening import keeps_values
from perfcamp.inventory.system_interface import DIGEST, Fingerprint

_PHRASES = {
    "option": "the option '{name}'",
    "constraint": 'the constraint "{name}"',
    "metric": "the metric '{name}'",
    "formula": "the formula of '{name}'",
    "decimal": "the decimal mark of '{name}'",
    "unit": "the conversion of '{name}'",
    "command": "the {step} command",
    "variable": "the {step} variable {name}",
    "template": "the {step} template {name}",
    "stdin": "the standard input",
    "setting": "`{name}`",
    "file": "the shipped file {name}",
    "replay": "the replay table",
    "function": "the {step} function",
    "where": "--where",
    "unshipped": "a file of the revisions that is not shipped",
}


def fingerprint(definition: Definition) -> Fingerprint:
    """Layout, comments and the order of options are no part of it."""
    if isinstance(definition, Versions):
        return _of_both(definition)
    space, system = definition.space, definition.system
    parts = {("option", "", name): _option(option) for name, option in space.options.items()}
    if definition.benchmarks:  # they follow from the rest
        del parts["option", "", BENCHMARK]
    parts |= {("constraint", "", unparse(constraint.expression)): "" for constraint in space.constraints}
    if not system.names_its_metrics:
        parts |= {("metric", "", name): "" for name in definition.metrics}
    parts |= {
        ("formula", "", name): unparse(formula.expression)
        for name, formula in definition.formulas.by_name.items()
    }
    return parts | system.described(space)


def are_alike(versions: Versions) -> bool:
    """Whether the files of both say the same. They may still call different programs on a host."""
    runnable = [
        {name for name, file in program.files.items() if file.mode & 0o100} for program in versions.programs
    ]
    is_same_text = versions.system.is_in_file and fingerprint(versions.old) == fingerprint(versions.new)
    return is_same_text and runnable[:1] == runnable[1:] and not versions.conversions


def formulas_in(parts: Fingerprint) -> Formulas:
    return Formulas(
        {
            name: parse(text, "the stored campaign")
            for (kind, _, name), text in parts.items()
            if kind == "formula"
        }
    )


def narrowed(definition: Definition, old: Space) -> Fingerprint | None:
    """Its fingerprint if it were cut down to an older space. None if it does not hold all of that."""
    space = definition.space
    if set(space.options) != set(old.options):
        return None
    if not all(keeps_values(option, old.options[name]) for name, option in space.options.items()):
        return None
    options = (replace(option, values=old.options[name].values) for name, option in space.options.items())
    narrow = Space(options, old.constraints)
    system = definition.system.cut_down(space, narrow, old)
    return fingerprint(replace(definition, space=narrow, system=system)) if system else None


def changes(before: Fingerprint, now: Fingerprint, ignored: Collection[str] = ()) -> list[str]:
    """What differs, in words. A function or unshipped files count only if both have such a part."""
    optional = {"function": {"measure", "*"}.isdisjoint(ignored), "unshipped": "*" not in ignored}
    compared = {part for part in before.keys() & now.keys() if optional.get(part[0])}
    before, now = (
        {part: text for part, text in parts.items() if part[0] not in optional or part in compared}
        for parts in (before, now)
    )
    found = [f"{_phrase(*part)} was removed" for part in before if part not in now]
    for part, text in now.items():
        if part not in before:
            found.append(f"{_phrase(*part)} was added")
        elif text != before[part] and text.startswith(DIGEST):
            found.append(f"{_phrase(*part)} changed")
        elif text != before[part]:
            old, new = shorten(before[part], 300), shorten(text, 300)
            found.append(f"{_phrase(*part)} changed\n    was: {old}\n    now: {new}")
    return found


def _of_both(versions: Versions) -> Fingerprint:
    """The fingerprints of both versions, with the version's side before each step."""
    parts = {
        (kind, f"{side} {step}".strip(), name): text
        for side, version in zip(SIDES, versions.versions, strict=True)
        for (kind, step, name), text in fingerprint(version).items()
    }
    if versions.where:
        parts["where", "", ""] = " and ".join(versions.where)
    if versions.unshipped is not None:
        parts["unshipped", "", ""] = versions.unshipped
    return parts | {("unit", "", name): " to ".join(units) for name, units in versions.conversions.items()}


def _phrase(kind: str, step: str, name: str) -> str:
    return _PHRASES[kind].format(step=step, name=name).replace("the  ", "the ")


def _option(option: Option) -> str:
    values = option.values
    if isinstance(values, NumberRange):
        text = f"{option.word(values[0])} to {option.word(values[-1])} in steps of {values.step}"
    else:
        words = [option.word(value) for value in values]
        text = json.dumps(sorted(words) if option.kind == "choice" else words, ensure_ascii=False)
    marks = {"continuous": option.is_continuous, "logarithmic": option.is_logarithmic}
    text += "".join(f", {mark}" for mark, holds in marks.items() if holds)
    if option.flag:
        text += f", after {option.flag}"
    if option.silent:
        text += f", not written: {_stored_spelling(values)}"
    return text + (f" when {unparse(option.when.expression)}" if option.when else "")


def _stored_spelling(values: object) -> str:
    """Stores hold this text, so it never changes."""
    if isinstance(values, NumberRange):
        return f"Steps(first={values.first!r}, step={values.step!r}, length={values.length!r})"
    return str(values)
