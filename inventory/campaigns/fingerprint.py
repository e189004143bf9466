"""What a campaign's results depend on, to tell whether stored ones still belong to its file.

The keys and values of a fingerprint are stored, so their spelling is part of the store's format. Only
`_PHRASES` and `changes` are wording.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.formulas import Formulas
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.program import Program
from perfcamp.inventory.campaigns.schema import SystemSection
from perfcamp.inventory.campaigns.versions import SIDES, Versions
from perfcamp.inventory.errors import shorten
from perfcamp.inventory.spaces.expressions import unparse
from perfcamp.inventory.spaces.options import NumberRange, Option
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.widening import keeps_configurations, keeps_values
from perfcamp.inventory.tables.measurements import Measurements

# Each key is a kind, the step that it belongs to if any, and a name if it has one.
Fingerprint = dict[tuple[str, str, str], str]

REPLAY_TABLE = ("replay", "", "")

_DIGEST = "sha256:"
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
}


def fingerprint(definition: Definition) -> Fingerprint:
    """Layout, comments and the order of options are no part of it."""
    if isinstance(definition, Versions):
        return _of_both(definition)
    space, system = definition.space, definition.system
    parts = {("option", "", name): _option(option) for name, option in space.options.items()}
    parts |= {("constraint", "", unparse(one.expression)): "" for one in space.constraints}
    if not isinstance(system, Function):  # whose metrics are whatever it returns
        parts |= {("metric", "", name): "" for name in definition.metrics}
    parts |= {
        ("formula", "", name): unparse(one.expression) for name, one in definition.formulas.by_name.items()
    }
    if isinstance(system, Program):
        for step_name, step in system.steps.items():
            for (kind, name), text in step.described().items() if step.commands else ():
                parts[kind, step_name, name] = _digest(text) if kind == "template" else text
        if system.settings.stdin:
            parts["stdin", "", ""] = system.settings.stdin
        for key in ("exit_codes", "expect", "inherit_env", "service_apart", "nodes"):
            if (value := getattr(system.settings, key)) != SystemSection.model_fields[key].default:
                parts["setting", "", key] = json.dumps(value)
        parts |= {("file", "", name): _DIGEST + file.digest for name, file in system.files.items()}
        parts |= {("metric", "", name): " from ".join(sought) for name, sought in system.patterns.items()}
        parts |= {("metric", "", one.name): str(one) for one in system.documents}
        parts |= {
            ("decimal", "", name): metric.decimal for name, metric in system.metrics.items() if metric.decimal
        }
    elif isinstance(system, Function):
        parts["function", "", ""] = _DIGEST + system.code_digest
    elif isinstance(system, Measurements):
        results = [*system.values.items(), *system.failures.items()]
        rows = [json.dumps([space.configuration(key), result], sort_keys=True) for key, result in results]
        parts[REPLAY_TABLE] = _digest("\n".join(sorted(rows)))
    return parts


def are_alike(versions: Versions) -> bool:
    """By their files. They may still call different programs on a host, and functions may have other data."""
    return not isinstance(versions.system, Function) and fingerprint(versions.old) == fingerprint(
        versions.new
    )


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
    space, system = definition.space, definition.system
    if set(space.options) != set(old.options):
        return None
    if not all(keeps_values(option, old.options[name]) for name, option in space.options.items()):
        return None
    options = (replace(option, values=old.options[name].values) for name, option in space.options.items())
    narrow = Space(options, old.constraints)
    if isinstance(system, Measurements):
        kept = {key for key in space.rows or () if narrow.holds(space.configuration(key))}
        values = {key: one for key, one in system.values.items() if key in kept}
        system = replace(
            system, values=values, failures={key: one for key, one in system.failures.items() if key in kept}
        )
    elif not keeps_configurations(space, old):
        return None
    return fingerprint(replace(definition, space=narrow, system=system))


def changes(before: Fingerprint, now: Fingerprint, ignored: Collection[str] = ()) -> list[str]:
    """What differs, in words. A function counts if both have one, and "measure" is not ignored."""
    compared = before.keys() & now.keys() if {"measure", "*"}.isdisjoint(ignored) else set()
    before, now = (
        {part: text for part, text in parts.items() if part[0] != "function" or part in compared}
        for parts in (before, now)
    )
    found = [f"{_phrase(*part)} was removed" for part in before if part not in now]
    for part, text in now.items():
        if part not in before:
            found.append(f"{_phrase(*part)} was added")
        elif text != before[part]:
            shown = "" if text.startswith(_DIGEST) else f"\n    was: {shorten(before[part], 300)}"
            found.append(f"{_phrase(*part)} changed{shown}" + (shown and f"\n    now: {shorten(text, 300)}"))
    return found


def _of_both(versions: Versions) -> Fingerprint:
    """That of each version, with its side before each step."""
    parts = {
        (kind, f"{side} {step}".strip(), name): text
        for side, version in zip(SIDES, versions.versions, strict=True)
        for (kind, step, name), text in fingerprint(version).items()
    }
    return parts | {("unit", "", name): " to ".join(units) for name, units in versions.conversions.items()}


def _phrase(kind: str, step: str, name: str) -> str:
    return _PHRASES[kind].format(step=step, name=name).replace("the  ", "the ")


def _digest(text: str) -> str:
    return _DIGEST + hashlib.sha256(text.encode()).hexdigest()


def _option(option: Option) -> str:
    values = option.values
    if isinstance(values, NumberRange):
        text = f"{option.word(values[0])} to {option.word(values[-1])} in steps of {values.step}"
    else:
        words = [option.word(value) for value in values]
        text = json.dumps(sorted(words) if option.kind == "choice" else words, ensure_ascii=False)
    marks = {"continuous": option.is_continuous, "logarithmic": option.is_logarithmic}
    text += "".join(f", {mark}" for mark, holds in marks.items() if holds)
    text += f", after {option.flag}" * bool(option.flag)
    if option.silent:
        text += f", not written: {_stored_spelling(values)}"
    return text + (f" when {unparse(option.when.expression)}" if option.when else "")


def _stored_spelling(values: object) -> str:
    """Stores hold this text, so it never changes."""
    if isinstance(values, NumberRange):
        return f"Steps(first={values.first!r}, step={values.step!r}, length={values.length!r})"
    return str(values)
