"""Campaigns that need no file: a command in the current folder, and a file of results."""

import os
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.systems import built_ins
from perfcamp.inventory.tables.formats import read_table
from perfcamp.inventory.tables.suites import as_measurements

_RESULT_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".xlsx", ".xml", ".out", ".log", ".bench")


def of_command(command: str, where: str) -> Definition:
    """As a shell would run it here."""
    line = command.replace("{", "{{").replace("}", "}}")
    try:
        definition = load_campaign({"system": {"run": line, "shell": True}})
    except InputError as error:
        raise InputError(
            where, error.why, error.remedy if "quote" in error.why else "Give a command."
        ) from None
    assert definition.program
    for own in definition.program.steps["run"].commands:
        own.where = where
    return replace(definition, name="commands", system=replace(definition.program, folder=os.getcwd()))


def is_result_file(name: str) -> bool:
    """As opposed to a campaign file, which may have any name but these."""
    return name not in built_ins() and os.path.isfile(name) and name.lower().endswith(_RESULT_SUFFIXES)


def of_results(path: Path) -> Definition:
    """A replay. A suite's results go by the full names of its benchmarks."""
    if not (timings := read_table(path).timings):
        return replace(load_campaign({"system": {"replay": path}}), name=path.stem)
    table, blank = as_measurements(timings, path), load_campaign({"options": {"n": [0]}})
    return replace(blank, name=path.stem, space=table.space, system=table)
