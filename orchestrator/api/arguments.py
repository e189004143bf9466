"""The arguments that Python's functions share, and checking them."""

import inspect
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

import pandas as pd
from pydantic import ConfigDict, Field, ValidationError, validate_call, with_config
from typing_extensions import TypedDict

from perfcamp.inventory.campaigns.amounts import seconds_of
from perfcamp.inventory.campaigns.dictionary_terms import reworded
from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.tables.frames import table_of_frame
from perfcamp.inventory.tables.table import Table
from perfcamp.orchestrator.clusters import environment
from perfcamp.orchestrator.clusters.spec import LEASE_SECONDS, ClusterSpec
from perfcamp.orchestrator.events import Event, ForeignCommands, Listener, Notice
from perfcamp.orchestrator.output import say
from perfcamp.orchestrator.terminal import live_terminal

_P = ParamSpec("_P")
_T = TypeVar("_T")

PathName = str | os.PathLike[str]
Names = str | Sequence[str]  # one, or several
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

_MOST_FAILURES = 5  # that are shown while a campaign runs
_RENAMED = {
    "--dir": "directory",
    "--from": "start_from",
    "--to": "end",
    "-o": "path",
    "--weight": "weights",
    "-n": "n",
}
_FLAG = re.compile(r"`[^`]*`|'[^']*'|(?<![\w-])(--[a-z][a-z-]*|-[on])(?![\w=-])")


@with_config(ConfigDict(extra="forbid"))
class Hosts(TypedDict, total=False):
    """Where to measure: by default on this machine. Each key is the flag of the same name."""

    hosts: PathName | Sequence[str] | None  # SSH hosts, a file of hosts or of jobs, or "allocation"
    client: Any  # a distributed.Client, whose workers are the hosts
    scheduler: str | None
    ssh_config: PathName | None
    tls_ca: PathName | None
    tls_cert: PathName | None
    tls_key: PathName | None
    slots: Annotated[int, Field(ge=1, le=256)]
    lease: str | float
    wait: str | float | None


def cluster_of(given: Hosts) -> ClusterSpec:
    hosts, wait = given.get("hosts"), given.get("wait")
    if hosts is not None:
        hosts = os.fspath(hosts) if isinstance(hosts, str | os.PathLike) else ",".join(hosts)
    return ClusterSpec(
        hosts,
        path_of(given.get("ssh_config")),
        given.get("scheduler"),
        path_of(given.get("tls_ca")),
        path_of(given.get("tls_cert")),
        path_of(given.get("tls_key")),
        seconds_of(given.get("lease", LEASE_SECONDS), "--lease"),
        given.get("slots", 1),
        None if wait is None else seconds_of(wait, "--wait"),
        given.get("client"),
        environment.current(),
    )


def path_of(name: PathName | None) -> Path | None:
    return None if name is None else Path(name).expanduser()


def page_path(name: PathName | None) -> Path | None:
    if (path := path_of(name)) and path.suffix.lower() not in ("", ".html", ".htm"):
        remedy = "End it in .html. A browser can print it as PDF."
        raise InputError(path, "is no name for an HTML page", remedy)
    return path


def paths_of(names: PathName | Sequence[PathName]) -> list[Path]:
    return [Path(name).expanduser() for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def table_or_path(data: pd.DataFrame | PathName) -> Table | Path:
    return table_of_frame(data) if isinstance(data, pd.DataFrame) else Path(data).expanduser()


def plain_values(configuration: Mapping[str, Any]) -> dict[str, Any]:
    """A DataFrame's row as Python values, without its gaps and the columns that perfcamp has added."""
    return {
        name: value.item() if hasattr(value, "item") else value
        for name, value in configuration.items()
        if not (pd.isna(value) is True or str(name).startswith(("_", "predicted")))
    }


@contextmanager
def showing(progress: bool) -> Iterator[Listener]:
    if not progress:
        yield _warn
        return
    with live_terminal() as terminal:
        terminal.most_failures = _MOST_FAILURES
        yield terminal


def _warn(event: Event) -> None:
    """Without progress, this is what a user must still see."""
    if isinstance(event, ForeignCommands):
        say(event.message)
    elif isinstance(event, Notice) and event.message.startswith("warning: "):
        warnings.warn(event.message.removeprefix("warning: "), stacklevel=2)


def checked(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Wrong arguments raise InputError, and its message names arguments where a command's names flags."""
    parameters = inspect.signature(function).parameters
    names = [*parameters, *(Hosts.__annotations__ if "cluster" in parameters else ())]
    validating = cache(lambda: validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function))

    def renamed(found: re.Match[str]) -> str:
        name = _RENAMED.get(flag := found[1] or "", flag[2:].replace("-", "_"))
        name = "start" if name == "start_from" and "start" in names else name
        return f"`{name}`" if name in names else found[0]

    @wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        try:
            result: _T = validating()(*arguments, **keywords)
        except ValidationError as invalid:
            raise _bad_argument(function.__name__, names, invalid) from None
        except InputError as error:
            where, remedy = (_FLAG.sub(renamed, text) for text in (error.where, error.remedy))
            plain = InputError(where, error.why, remedy)
            campaigns = (*arguments[:1], *(keywords.get(name) for name in ("campaign", "old")))
            is_dictionary = any(isinstance(campaign, Mapping) for campaign in campaigns)
            raise reworded(plain) if is_dictionary else plain from None
        return result

    return call


def _bad_argument(function: str, names: Sequence[str], invalid: ValidationError) -> InputError:
    first, *_ = errors = invalid.errors()
    place = first["loc"][0]
    if first["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return InputError(f"{function}()", f"has no argument '{place}'", suggest(str(place), names))
    if first["type"].endswith("_argument"):
        return InputError(f"{function}()", f"{first['msg'].lower()}: {place}", "See its help.")
    wanted = list(dict.fromkeys(error["msg"] for error in errors if error["loc"][0] == place))
    name = names[place] if isinstance(place, int) else place
    remedy = f"{wanted[0]}." if len(wanted) == 1 else f"The help of {function}() says what it takes."
    if callable(first["input"]) and "measure" in names and name != "measure":
        remedy = "Give the campaign first, and a function as `measure`."
    return InputError(f"{function}(), `{name}`", f"cannot be {shorten(repr(first['input']), 60)}", remedy)
