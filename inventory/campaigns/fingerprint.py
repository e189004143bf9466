"""What a campaign's results depend on, to tell whether stored ones still belong to its file."""

import hashlib
import json
from dataclasses import replace

from inventory.campaigns.definition import Definition
from inventory.campaigns.program import Program
from inventory.campaigns.schema import SystemSection
from inventory.errors import shorten
from inventory.spaces.expressions import unparse
from inventory.spaces.options import NumberRange, Option
from inventory.spaces.space import Space
from inventory.spaces.widening import keeps_configurations, keeps_values
from inventory.tables.measurements import Measurements

_DIGEST = "sha256:"


def fingerprint(definition: Definition) -> dict[str, str]:
    """Each thing by its name. Layout, comments and the order of options are not among them."""
    space, system = definition.space, definition.system
    things = {f"the option '{name}'": _option(option) for name, option in space.options.items()}
    things |= {f'the constraint "{unparse(one.expression)}"': "" for one in space.constraints}
    things |= {f"the metric '{name}'": "" for name in definition.metrics}
    if isinstance(system, Program):
        for step_name, step in system.steps.items():
            for what, text in step.described().items() if step.commands else ():
                things[f"the {step_name} {what}"] = _digest(text) if what.startswith("template") else text
        if system.settings.stdin:
            things["the standard input"] = system.settings.stdin
        for key in ("exit_codes", "expect", "inherit_env"):
            if (value := getattr(system.settings, key)) != SystemSection.model_fields[key].default:
                things[f"`{key}`"] = json.dumps(value)
        things |= {f"the shipped file {name}": _DIGEST + file.digest for name, file in system.files.items()}
        things |= {f"the metric '{name}'": " from ".join(sought) for name, sought in system.patterns.items()}
    elif isinstance(system, Measurements):
        results = [*system.values.items(), *system.failures.items()]
        rows = [json.dumps([space.configuration(key), result], sort_keys=True) for key, result in results]
        things["the replay table"] = _digest("\n".join(sorted(rows)))
    return things


def narrowed(definition: Definition, old: Space) -> dict[str, str] | None:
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


def changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    found = [f"{thing} was removed" for thing in before if thing not in now]
    for thing, text in now.items():
        if thing not in before:
            found.append(f"{thing} was added")
        elif text != before[thing]:
            shown = "" if text.startswith(_DIGEST) else f"\n    was: {shorten(before[thing], 300)}"
            found.append(f"{thing} changed{shown}" + (shown and f"\n    now: {shorten(text, 300)}"))
    return found


def _digest(text: str) -> str:
    return _DIGEST + hashlib.sha256(text.encode()).hexdigest()


def _option(option: Option) -> str:
    values = option.values
    if isinstance(values, NumberRange):
        text = f"{option.word(values[0])} to {option.word(values[-1])} in steps of {values.step}"
    else:
        words = [option.word(value) for value in values]
        text = json.dumps(sorted(words) if option.kind == "choice" else words, ensure_ascii=False)
    if option.silent:
        text += f", not written: {values}".replace(NumberRange.__name__ + "(", "Steps(", 1)
    return text + (f" when {unparse(option.when.expression)}" if option.when else "")
