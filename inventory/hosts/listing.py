"""The hosts that `--hosts` names: a list, or a file."""

import math
import re
import shlex
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from perfcamp.inventory.campaigns.amounts import seconds
from perfcamp.inventory.campaigns.document import Document, Place
from perfcamp.inventory.campaigns.schema import Bytes, Section, Text, Texts
from perfcamp.inventory.campaigns.validation import validate
from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.hosts.ranges import expanded, split_list

MAX_HOSTS, MAX_SLOTS = 1000, 256
ALLOCATION = "allocation"

_MOST_CPUS = 8192
_TARGET = re.compile(
    r"(?:(?P<user>[^\s,]+)@)?(?:\[(?P<v6>[\w:.%]+)\]|(?P<host>\w[\w.-]*))(?::(?P<port>\d{1,5}))?"
)
_EXAMPLE = 'Write hosts = ["node1", "node2"], or a table for each: [hosts.node1].'


def _cores(value: Any) -> int | list[int]:
    if isinstance(value, str) and re.fullmatch(r"\d{1,4}(-\d{1,4})?(, ?\d{1,4}(-\d{1,4})?)*", value):
        ends = [list(map(int, part.split("-"))) for part in value.split(",")]
        value = [cpu for span in ends for cpu in range(span[0], span[-1] + 1)]
    if type(value) is int and value > 0:
        return value
    if isinstance(value, list) and value and all(type(cpu) is int and 0 <= cpu < _MOST_CPUS for cpu in value):
        return sorted(set(value))
    raise ValueError('Write how many cores to use, or which CPUs: [2, 3] or "2-7".')


def clock_seconds(text: str) -> int | None:
    """From MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS:MINUTES[:SECONDS]. None for other text."""
    if not (found := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}):(\d\d?)(?::(\d\d?))?", text)):
        return None
    days, *rest = map(int, found.groups("0"))
    hours, minutes, last = rest if found[1] or found[4] else (0, *rest[:2])
    return ((24 * days + hours) * 60 + minutes) * 60 + last


def _walltime(value: Any) -> int:
    if not isinstance(value, str) or value.isdigit():  # Slurm would take minutes, and perfcamp seconds
        raise ValueError('Write a time such as "2h" or "02:00:00".')
    return math.ceil(seconds(value)) if (on_the_clock := clock_seconds(value)) is None else on_the_clock


def _variables(variables: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[^=\0]+", name) and "\0" not in value for name, value in variables.items()):
        raise ValueError('Write variables such as { CUDA_HOME = "/opt/cuda" }.')
    return variables


def _directives(texts: list[str]) -> list[str]:
    for text in texts:
        try:
            shlex.split(text, comments=True)
        except ValueError:
            raise ValueError("Close each quote.") from None
    return texts


Variables = Annotated[dict[str, Text], AfterValidator(_variables)]


class HostSection(Section):
    """The settings of one SSH host in a hosts file."""

    address: str | None = None
    peer_address: str | None = Field(default=None, pattern=r"^[\w:][\w.:%-]*$")
    user: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    cores: Annotated[int | list[int], BeforeValidator(_cores)] | None = None
    env: Variables = {}
    python: str | None = None
    workdir: str | None = None


class NodeSection(Section):
    """The settings of the nodes of a batch job. `[allocation]` in a hosts file has these alone."""

    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    prologue: Texts = []
    env: Variables = {}
    python: str | None = None
    workdir: str | None = None
    listen: str | None = None


class BatchSection(NodeSection):
    """`[slurm]`, `[pbs]`, `[lsf]` or `[sge]` in a hosts file: the jobs to submit."""

    jobs: int = Field(default=1, ge=1, le=MAX_HOSTS)
    cores: int | None = Field(default=None, ge=1)
    memory: Bytes | None = None
    walltime: Annotated[int, BeforeValidator(_walltime)] = 3600  # in seconds, or 0 for no limit
    partition: Text | None = Field(default=None, validation_alias=AliasChoices("partition", "queue"))
    account: Text | None = None
    parallel_environment: str | None = None
    directives: Annotated[Texts, AfterValidator(_directives)] = []


class _File(Section):
    """The top level of a hosts file."""

    defaults: dict[str, Any] = {}
    hosts: Any = {}
    slurm: dict[str, Any] | None = None
    pbs: dict[str, Any] | None = None
    lsf: dict[str, Any] | None = None
    sge: dict[str, Any] | None = None
    allocation: dict[str, Any] | None = None


@dataclass(frozen=True)
class HostList:
    """What `--hosts` names: either SSH hosts, or the nodes of batch jobs."""

    ssh: dict[str, HostSection]  # by the name that results carry
    jobs: NodeSection | None = None
    system: str = ""  # the name of that table


def read_hosts(given: str) -> HostList:
    if given == ALLOCATION:
        return HostList({}, NodeSection(), ALLOCATION)
    path = Path(given).expanduser()
    if path.suffix.lower() == ".toml" or "/" in given:
        return _read_file(Document.read(path))
    return HostList(_hosts([(name, {}, ()) for name in split_list(given)], {}, lambda _: "--hosts"))


def _read_file(document: Document) -> HostList:
    where = document.where
    file = validate(_File, document.data, where, _where_it_belongs)
    if tables := [key for key in document.data if key not in ("defaults", "hosts")]:
        if file.hosts or file.defaults or len(tables) > 1:
            other = f"[{tables[1]}]" if len(tables) > 1 else "SSH hosts"
            raise InputError(
                where((tables[0],)), f"cannot be used with {other}", "Put each in a file of its own."
            )
        return HostList({}, _read_jobs(document, tables[0]), tables[0])
    validate(HostSection, file.defaults, lambda inner: where(("defaults", *inner)))
    entries: list[tuple[Any, Any, Place]]
    if isinstance(file.hosts, dict):
        entries = [(name, table, ("hosts", name)) for name, table in file.hosts.items()]
    elif isinstance(file.hosts, list):
        entries = [(*_named(entry), ("hosts", number)) for number, entry in enumerate(file.hosts)]
    else:
        raise InputError(where(("hosts",)), f"cannot be {shorten(repr(file.hosts), 60)}", _EXAMPLE)
    return HostList(_hosts(entries, file.defaults, where))


def _read_jobs(document: Document, key: str) -> NodeSection:
    table, kind = document.data[key], NodeSection if key == ALLOCATION else BatchSection
    section = validate(kind, table, lambda inner: document.where((key, *inner)))
    if key != "sge" and "parallel_environment" in table:
        raise InputError(document.where((key, "parallel_environment")), "is only for [sge]", "Remove it.")
    if key != "slurm" and re.fullmatch(r"\d+:\d+", table.get("walltime", "")):
        why = "may mean hours and minutes, or minutes and seconds"
        raise InputError(document.where((key, "walltime")), why, 'Write a time such as "2h" or "02:00:00".')
    return section


def _named(entry: Any) -> tuple[Any, Any]:
    if not isinstance(entry, dict):
        return entry, {}
    own = "name" if "name" in entry else "address"
    return entry.get(own), {key: entry[key] for key in entry if key != own}


def _where_it_belongs(key: str) -> str | None:
    return "Move it to [defaults], or to a host's table." if key in HostSection.model_fields else None


def _hosts(
    entries: list[tuple[Any, Any, Place]], defaults: dict[str, Any], where: Any
) -> dict[str, HostSection]:
    each = (
        (name, table, place)
        for written, table, place in entries
        for name in (expanded(written) if isinstance(written, str) else [written])
    )
    entries = list(islice(each, MAX_HOSTS + 1))
    if not 0 < len(entries) <= MAX_HOSTS:
        why = f"names more than {MAX_HOSTS:,} hosts" if entries else "names no host"
        raise InputError(
            where(()), why, "Name hosts, as in node1,node2." if where(()) == "--hosts" else _EXAMPLE
        )
    hosts: dict[str, HostSection] = {}
    for name, table, place in entries:
        if isinstance(table, dict) and any(isinstance(table[key], dict) for key in table.keys() - {"env"}):
            raise InputError(where(place), "has a dot in its name", 'Quote it: [hosts."node1.example.org"].')
        own = validate(HostSection, table, lambda inner, place=place: where((*place, *inner)))  # type: ignore[misc]
        target = _TARGET.fullmatch(own.address or name) if isinstance(name, str) else None
        if not target or not 0 < int(target["port"] or 22) < 65536:
            why = f"{shorten(repr(own.address or name), 60)} is not a host"
            raise InputError(where(place), why, "Write NAME, USER@NAME or USER@NAME:PORT.")
        if name in hosts:
            raise InputError(
                where(place), f"names '{name}' twice", "For two runs at a time, give it two slots."
            )
        written = {"user": target["user"], "port": target["port"] and int(target["port"])}
        written = {key: value for key, value in written.items() if value}
        if own.address and len({other for other, _, origin in entries if origin == place}) > 1:
            raise InputError(where(place), "names several hosts, and has one `address`", "Remove `address`.")
        found = {"address": target["host"] or target["v6"], "env": defaults.get("env", {}) | own.env}
        hosts[name] = HostSection(**{**defaults, **written, **table, **found})
    return hosts
