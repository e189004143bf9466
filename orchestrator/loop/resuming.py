"""Going on from a store: whether it belongs to the campaign file, and what it holds so far."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from perfcamp.inventory.campaigns.command_lines import commands_of
from perfcamp.inventory.campaigns.copies import copies_in
from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.campaigns.fingerprint import changes, fingerprint, narrowed
from perfcamp.inventory.campaigns.formulas import NoValueError
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.matches import last_match
from perfcamp.inventory.campaigns.readings import read_metrics
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.names import BENCHMARK, STORE_NAME
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.serial import space_to_data
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.system_interface import Fingerprint
from perfcamp.learners.timings.scale import Timing
from perfcamp.orchestrator.identity import Identity
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.queue import Measurement, RunQueue
from perfcamp.orchestrator.records import Draw, Purpose, Result, RunStatus, State
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.schema import Archive, Experiment, Layout, Origin

_MOST_CHANGES_SHOWN, _MOST_RUNS_READ_AGAIN = 10, 2000
_NOT_IN_COMMANDS = ("prepare", "inside", "templates", "build_templates", "service", "before")
_OLD_READING = (
    "This campaign was begun by a perfcamp that misread its feature model, and goes on in the same space: "
    "the only child of a group is optional, or a comment names a variable. For the right space, start a new "
    "campaign with --dir, and import the old campaign's export."
)


class Match(Enum):
    """How a store stands to the campaign file that is being run."""

    SAME = auto()
    WIDER = auto()  # the file's space holds the store's, and more
    UNUSABLE = auto()  # it holds no measurement, and has failed or is of another file


def usual_folder(definition: Definition, seed: int | None = None) -> Path:
    """A file names its folder. A dictionary or a comparison has a digest in the name.

    Python code and commands in the current folder depend on data that cannot be digested, so they get a new,
    empty folder.
    """
    if definition.names_its_folder:
        return Path(f"{definition.name}.perfcamp")
    name = "-".join(dict.fromkeys(version.name for version in definition.versions))
    if not definition.system.is_in_file or any(program.folder for program in definition.programs):
        return _new_folder(name)
    # A search in a model's folder would end the model's bound.
    mode = "search" if definition.rule == "search" else ""
    parts = [sorted(fingerprint(definition).items()), mode if len(definition.versions) == 1 else seed or 0]
    return Path(f"{name}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]}.perfcamp")


def _new_folder(name: str) -> Path:
    numbers = (
        re.fullmatch(rf"{re.escape(name)}-(\d{{1,6}})\.perfcamp", entry.name)
        for entry in Path().glob("*.perfcamp")
    )
    number = max((int(found[1]) for found in numbers if found), default=0)
    while True:
        number += 1
        try:
            (folder := Path(f"{name}-{number}.perfcamp")).mkdir()
        except FileExistsError:  # another process was quicker
            continue
        except OSError:  # opening the store says why
            pass
        return folder


def identity_in(store: StoreReader, definition: Definition) -> Identity:
    """A new one if the store has none. Refuses another `unit` for a metric that has been converted."""
    ignored = definition.settings.measure.ignore_changes
    if not (saved := store.read(Experiment)):
        return Identity(store.folder, units=_units_of_old_runs(store, definition), ignored=ignored)
    for name, unit in saved.units.items():
        if all(version.units.get(name, unit) != unit for version in definition.versions):
            why = f"has '{name}' in {definition.units[name]}, and {store.folder} has stored it in {unit}"
            raise InputError(
                definition.path, why, "Undo the change to go on, or start a new campaign with --dir."
            )
    return Identity(store.folder, saved.id, saved.hosts, saved.units, ignored, saved.counter)


def _units_of_old_runs(store: StoreReader, definition: Definition) -> dict[str, str]:
    """Up to format 8, patterns could cut numbers short, and units were ignored. Such results are refused."""
    units: dict[str, str] = {}
    for run in islice((run for run in store.runs() if run.result.worked), _MOST_RUNS_READ_AGAIN):
        if not (program := definition.versions[definition.locate(run.options)[0]].program):
            break
        outputs = {"stdout": run.result.stdout, "stderr": run.result.stderr}
        for name, (pattern, source) in program.patterns.items():
            match = last_match(pattern, outputs.get(source, ""))
            if match and read_number(match.group.strip()) == (stored := run.result.metrics.get(name)):
                with suppress(NoValueError):  # a run that would fail today says nothing of the scale
                    value = read_metrics(replace(program, documents=()), {name: match}, {}, units)[name]
                    if value != stored:
                        why = f"has {stored:g} for '{name}' in a run whose output means {value:g}"
                        why += ", since an earlier perfcamp misread it"
                        raise InputError(store.folder, why, "Start a new campaign with --dir.")
    return units


def changes_since(stored: Fingerprint, definition: Definition) -> list[str]:
    return changes(stored, fingerprint(definition), definition.settings.measure.ignore_changes)


def match(store: StoreReader, definition: Definition) -> Match:
    """Refuses a file that has changed since results were stored, unless its space has only grown."""
    if store.findings():
        raise InputError(
            store.folder, "holds a comparison, and no campaign", "Name another folder with --dir."
        )
    if store.status().state == State.FAILED:
        return Match.UNUSABLE
    if not (changed := changes_since(store.fingerprint(), definition)):
        return Match.SAME
    worked = store.has_working_run()
    if (worked or any(store.imported()) or store.priors()) and _is_wider(store, definition):
        return Match.WIDER
    if worked:
        raise _refusal(store, definition, changed)
    return Match.UNUSABLE


def as_begun(definition: Definition, folder: Path) -> Definition:
    """A campaign keeps the benchmarks of its suite, and the reading of its feature model."""
    if definition.is_suite and not definition.benchmarks and os.path.isfile(folder / STORE_NAME):
        with suppress(InputError), StoreReader(folder, is_brief=True) as store:
            if store.has_working_run() and (space := store.space()) and BENCHMARK in space.options:
                return definition.with_benchmarks(list(map(str, space.options[BENCHMARK].values)))
    if not (definition.settings.space and definition.reference and os.path.isfile(folder / STORE_NAME)):
        return definition
    with suppress(InputError), StoreReader(folder) as store:
        if changes(stored := store.fingerprint(), fingerprint(definition)):
            old = load_campaign(definition.reference, old_reading=True, function=definition.function)
            has_results = store.has_working_run()
            if has_results and not changes(stored, fingerprint(old)):
                return replace(old, notices=[*old.notices, _OLD_READING])
    return definition


def campaign_files(folder: Path, named: str | None) -> list[str]:
    """Where a folder's campaign file may be: where it was run from, and the copy that the folder keeps."""
    return [*filter(None, [named]), *map(str, copies_in(folder))]


def measured_definition(
    files: Sequence[str], folder: Path, stored: Fingerprint, remedy: str, function: Function | None = None
) -> Definition:
    """The first of these campaign files that can be read, if it is still what the folder has measured."""
    if not files:
        raise InputError(folder, "does not record its campaign file", remedy)
    try:
        definition = as_begun(load_campaign(files[0], function=function), folder)
    except InputError:
        if len(files) == 1:
            raise
        return measured_definition(files[1:], folder, stored, remedy, function)
    if changed := changes_since(stored, definition):
        definition.runnable()  # a function's campaign differs because the function is missing
        raise InputError(definition.path, f"is not what {folder} has measured: {listing(changed, 3)}", remedy)
    return definition


def restore(
    store: StoreReader,
    definition: Definition,
    history: History,
    queue: RunQueue,
    observe: Callable[[Key, Purpose, Result, bool], None],
    archive: Archive,
    references: list[int],
) -> list[Measurement]:
    """Fills an empty history, and shows `observe` each run that is held. Returns what is unfinished."""
    space, configurations = definition.space, list(store.configurations(archive.unheld_before, references))
    for configuration in configurations:
        history.add(
            configuration.id,
            Draw(
                space.configuration(space.key(configuration.options)),
                configuration.role,
                configuration.prediction,
            ),
            configuration.round,
        )
    timings: dict[int, list[Timing]] = {}
    for number, purpose, result in store.outcomes(archive.summed_before, references):
        observe(history.keys[number], purpose, result, False)
        if purpose.counts and result.worked:
            timings.setdefault(number, []).append(result.timing)
        elif purpose == Purpose.CONFIRM:
            queue.restore_confirmation(history.keys[number], result)
    unfinished = []
    for configuration in configurations:
        key, runs = history.keys[configuration.id], timings.get(configuration.id, [])
        if configuration.status == RunStatus.OK and (
            missing := set(definition.needed) - set(configuration.metrics)
        ):
            why = (
                f"has measurements without the metric '{min(missing)}', so that metric cannot be learned or "
                "required"
            )
            raise InputError(store.folder, why, "Learn another metric, or start anew with --dir.")
        if configuration.status is None:
            unfinished.append(Measurement(key, queue.policy, runs=runs))
        else:
            history.settle(key, configuration.status, configuration.metrics, runs)
    return unfinished


def layout_of(definition: Definition, saved: Layout | None) -> Layout:
    """Metrics keep the order that they first had."""
    metrics = list(dict.fromkeys([*(saved.metrics if saved else ()), *definition.metrics]))
    return Layout(
        list(definition.space.options), metrics, definition.learned, space_to_data(definition.space)
    )


def origin_of(definition: Definition) -> Origin:
    system = definition.settings.system
    return Origin(
        campaign=definition.reference,
        text=definition.text,
        goals={metric: definition.goal(metric) for metric in definition.metrics},
        baseline=definition.baseline,
        commands=commands_of(system),
        besides=[key for key in _NOT_IN_COMMANDS if getattr(system, key)],
    )


def _is_wider(store: StoreReader, definition: Definition) -> bool:
    if (old := store.space()) is None or (narrow := narrowed(definition, old)) is None:
        return False
    if changes(store.fingerprint(), narrow, definition.settings.measure.ignore_changes):
        return False
    drawn = (stored.options for stored in store.configurations())
    return all(definition.space.holds(options) or options == definition.baseline for options in drawn)


def _refusal(store: StoreReader, definition: Definition, changed: list[str]) -> InputError:
    shown = changed[:_MOST_CHANGES_SHOWN]
    if len(changed) > len(shown):
        shown.append(f"and {len(changed) - len(shown)} more")
    hint = "A space may only grow."
    if changed == ["the function changed"]:
        hint = 'If it still measures the same, add ignore_changes = ["measure"] under [measure].'
    return InputError(
        definition.path,
        f"has changed since {store.folder} was started, so old and new results would not agree:"
        + "".join(f"\n  {change}" for change in shown),
        f"Undo the change to go on, or start a new campaign with --dir. {hint}",
    )
