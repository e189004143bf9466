"""The hosts that `--hosts` names: a list, or a file."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from perfcamp.inventory.campaigns.amounts import seconds
from perfcamp.inventory.campaigns.document import Document, Place
from perfcamp.inventory.campaigns.schema import Bytes, Section, Text, Texts
from perfcamp.inventory.campaigns.validation import validate
from perfcamp.inventory.errors import InputError, shorten

MAX_HOSTS, MAX_SLOTS = 1000, 256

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


def _walltime(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(r"(\d+-)?\d+(:\d\d){1,2}", value):
        return value
    if not isinstance(value, str) or value.isdigit():  # Slurm would take minutes, and perfcamp seconds
        raise ValueError('Write a time such as "2h" or "02:00:00".')
    return str(math.ceil(seconds(value) / 60))


class HostSection(Section):
    """The settings of one SSH host in a hosts file."""

    address: str | None = None
    peer_address: str | None = Field(default=None, pattern=r"^[\w:][\w.:%-]*$")
    user: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    cores: Annotated[int | list[int], BeforeValidator(_cores)] | None = None
    python: str | None = None
    workdir: str | None = None


class SlurmSection(Section):
    """`[slurm]` in a hosts file: the jobs to submit."""

    jobs: int = Field(default=1, ge=1, le=MAX_HOSTS)
    slots: int | None = Field(default=None, ge=1, le=MAX_SLOTS)
    cores: int | None = Field(default=None, ge=1)
    memory: Bytes | None = None
    walltime: Annotated[str, BeforeValidator(_walltime)] = "60"
    partition: Text | None = None
    account: Text | None = None
    directives: Texts = []
    prologue: Texts = []
    python: str | None = None
    workdir: str | None = None
    listen: str | None = None


class _File(Section):
    """The top level of a hosts file."""

    defaults: dict[str, Any] = {}
    hosts: Any = {}
    slurm: dict[str, Any] | None = None


@dataclass(frozen=True)
class HostList:
    """What `--hosts` names: either SSH hosts or Slurm jobs."""

    ssh: dict[str, HostSection]  # by the name that results carry
    slurm: SlurmSection | None = None


def read_hosts(given: str) -> HostList:
    path = Path(given).expanduser()
    if path.suffix.lower() == ".toml" or "/" in given:
        return _read_file(Document.read(path))
    names = [name for name in re.split(r"[,\s]+", given) if name]
    return HostList(_hosts([(name, {}, ()) for name in names], {}, lambda _: "--hosts"))


def _read_file(document: Document) -> HostList:
    where = document.where
    file = validate(_File, document.data, where, _where_it_belongs)
    if file.slurm is not None:
        if file.hosts or file.defaults:
            raise InputError(
                where(("slurm",)),
                "cannot be used with SSH hosts",
                "Put [slurm] and the SSH hosts in separate files.",
            )
        return HostList({}, validate(SlurmSection, file.slurm, lambda inner: where(("slurm", *inner))))
    validate(HostSection, file.defaults, lambda inner: where(("defaults", *inner)))
    entries: list[tuple[Any, Any, Place]]
    if isinstance(file.hosts, dict):
        entries = [(name, table, ("hosts", name)) for name, table in file.hosts.items()]
    elif isinstance(file.hosts, list):
        entries = [(*_named(entry), ("hosts", number)) for number, entry in enumerate(file.hosts)]
    else:
        raise InputError(where(("hosts",)), f"cannot be {shorten(repr(file.hosts), 60)}", _EXAMPLE)
    return HostList(_hosts(entries, file.defaults, where))


def _named(entry: Any) -> tuple[Any, Any]:
    if not isinstance(entry, dict):
        return entry, {}
    return entry.get("name", entry.get("address")), {key: entry[key] for key in entry if key != "name"}


def _where_it_belongs(key: str) -> str | None:
    return "Move it to [defaults], or to a host's table." if key in HostSection.model_fields else None


def _hosts(
    entries: list[tuple[Any, Any, Place]], defaults: dict[str, Any], where: Any
) -> dict[str, HostSection]:
    if not 0 < len(entries) <= MAX_HOSTS:
        why = f"names more than {MAX_HOSTS:,} hosts" if entries else "names no host"
        raise InputError(
            where(()), why, "Name hosts, as in node1,node2." if where(()) == "--hosts" else _EXAMPLE
        )
    hosts: dict[str, HostSection] = {}
    for name, table, place in entries:
        if isinstance(table, dict) and any(isinstance(value, dict) for value in table.values()):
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
        hosts[name] = HostSection(
            **{**defaults, **written, **table, "address": target["host"] or target["v6"]}
        )
    return hosts
