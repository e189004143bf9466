"""The functions that measure something, or tidy up after that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import pandas as pd
from pydantic import Field

from perfcamp.inventory.campaigns.definition import objects_of
from perfcamp.inventory.campaigns.function import Function
from perfcamp.inventory.campaigns.schema import CampaignSection
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.aims.compare.scope import Question
from perfcamp.orchestrator.api.arguments import (
    Hosts,
    PathName,
    Seed,
    checked,
    cluster_of,
    path_of,
    paths_of,
    plain_values,
    showing,
)
from perfcamp.orchestrator.api.comparison import ComparisonResult, HistoryResult
from perfcamp.orchestrator.api.result import CampaignResult
from perfcamp.orchestrator.operations.compare import compare_versions
from perfcamp.orchestrator.operations.folders import CampaignName, load_to_run
from perfcamp.orchestrator.operations.history import search_history
from perfcamp.orchestrator.operations.run import Stopped, run_campaign
from perfcamp.orchestrator.operations.versions import two_versions
from perfcamp.orchestrator.records import Result, State
from perfcamp.orchestrator.terminal import Terminal


@checked
def run(
    campaign: CampaignName,
    *,
    measure: Callable[..., Any] | None = None,
    directory: PathName | None = None,
    seed: Seed | None = None,
    start_from: PathName | Sequence[PathName] = (),
    learner: Any = None,
    retry: bool = False,
    progress: bool = True,
    **cluster: Unpack[Hosts],
) -> CampaignResult:
    """Starts or resumes a campaign, and returns when it has ended.

    Args:
        campaign: A campaign file, a campaign's folder, a built-in's name, or a dictionary with a file's keys.
        measure: A function to measure in place of a program. It takes the options as keywords, and returns
            a number, a dictionary of metrics, or None to have its call timed. An exception is a failed run.
        directory: Where results are kept. By default it is a folder here that is named after the campaign.
            With `measure` that is a new folder each time, so name one to be able to resume.
        seed: For the random draws. By default 0, or that of the last run.
        start_from: The folders or model files of older campaigns to start from.
        learner: A scikit-learn regressor to use in place of the campaign's.
        retry: Whether to run failed, timed-out and lost configurations again.
        progress: Whether to show progress and notices. Without, a warning is a UserWarning.
        cluster: Where to measure: `hosts`, `client`, `scheduler`, `slots` and the other keys of `Hosts`.

    Raises:
        InputError: Something that was given cannot be used.
        HostError: No host is left, or `setup` has failed.
        KeyboardInterrupt: The same call with the same `directory` then resumes the campaign.
    """
    if isinstance(campaign, Mapping) and campaign and not campaign.keys() & CampaignSection.model_fields:
        remedy = 'Put the options under that key: {"options": {"level": [1, 5, 9]}}.'
        raise InputError("campaign", 'has no "options"', remedy)
    function, spec = Function(measure) if measure else None, cluster_of(cluster)
    with showing(progress) as listener:
        older = paths_of(start_from)
        stopped = run_campaign(
            campaign, path_of(directory), seed, spec, listener, older, function, learner, retry
        )
    return CampaignResult(_ended(stopped), function=function, objects=objects_of(campaign))


@checked
def compare(
    old: CampaignName | None = None,
    new: CampaignName | None = None,
    *,
    revisions: tuple[str, str] | None = None,
    commands: tuple[str, str] | None = None,
    where: str | Sequence[str] = (),
    measure: tuple[Callable[..., Any], Callable[..., Any]] | None = None,
    threshold: str | float = "10%",
    share: str | float = "10%",
    max_runs: Annotated[int, Field(ge=2)] | None = None,
    max_time: str | float | None = None,
    profile: bool = False,
    directory: PathName | None = None,
    seed: Seed | None = None,
    progress: bool = True,
    **cluster: Unpack[Hosts],
) -> ComparisonResult:
    """Measures two versions of a program, and finds whether and where the new one is worse.

    Args:
        old, new: Each is a campaign file, a campaign's folder, a built-in's name, a dictionary, or a
            file of results.
        revisions: Two git revisions of the campaign file `old`, in place of `new`.
        commands: Two shell commands to run in the current folder, in place of `old` and `new`.
        where: Conditions on options. Only the part of the space that meets them is compared.
        measure: The old and the new version of a function. `new` is needed only if their options differ.
        threshold: The smallest change that matters.
        share: The smallest part of the space to rule such a change out in.
        max_runs, max_time: Limits, after which the verdict is "undecided".
        profile: Whether to name the functions whose time has changed.

    `directory`, `seed`, `progress`, the hosts and the errors are as for `run`.
    """
    conditions = [where] if isinstance(where, str) else where
    question = Question.of(threshold, share, max_runs, max_time, conditions, profile)
    spec = cluster_of(cluster)
    functions = (Function(measure[0]), Function(measure[1])) if measure else None
    with (
        showing(progress) as listener,
        two_versions(old, new, listener, revisions, commands, functions) as versions,
    ):
        stopped = compare_versions(versions, question, path_of(directory), seed, spec, listener)
    return ComparisonResult(_ended(stopped))


@checked
def history(
    campaign: PathName,
    commits: str,
    *,
    accept: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    threshold: str | float = "10%",
    share: str | float = "10%",
    max_runs: Annotated[int, Field(ge=2)] | None = None,
    max_time: str | float | None = None,
    profile: bool = False,
    directory: PathName | None = None,
    seed: Seed | None = None,
    progress: bool = True,
    **cluster: Unpack[Hosts],
) -> HistoryResult:
    """Finds the commits that changed a program's performance, and under which options.

    Args:
        campaign: A campaign file in a git repository.
        commits: A range such as "v1.0..HEAD". In the same `directory`, only what is new is measured.
        accept: Commits whose regressions are known, or "earlier" for all that earlier calls have covered.

    The other arguments and the errors are as for `compare`.
    """
    conditions, accepted = ([texts] if isinstance(texts, str) else texts for texts in (where, accept))
    question = Question.of(threshold, share, max_runs, max_time, conditions, profile)
    spec = cluster_of(cluster)
    with showing(progress) as listener:
        file = Path(campaign).expanduser()
        stopped = search_history(file, commits, question, accepted, path_of(directory), seed, spec, listener)
    return HistoryResult(_ended(stopped))


@checked
def try_configuration(
    campaign: CampaignName,
    configuration: Mapping[str, Any] | pd.Series | None = None,
    *,
    keep: PathName | None = None,
    **cluster: Unpack[Hosts],
) -> Result:
    """Builds and runs one configuration of a program, and prints its commands and their output.

    An option that is left out is as in the baseline, or has its default or first value. With `keep`, the
    run's folder is left there, with the script repeat.sh. The result has `status`, `reason` and `metrics`.
    """
    from perfcamp.orchestrator.operations import trying  # late, as Dask is

    terminal = Terminal()
    terminal.prints_results = True
    definition = load_to_run(campaign, terminal)
    given = plain_values({} if configuration is None else dict(configuration))
    given = {name: value for name, value in given.items() if name not in (*definition.metrics, "status")}
    spec = replace(cluster_of(cluster), slots=1)
    tried = trying.try_configuration(definition, given, None if keep is None else str(keep), spec, terminal)
    terminal.end_line()
    return tried.run


@checked
def check(campaign: CampaignName, **cluster: Unpack[Hosts]) -> pd.DataFrame:
    """Tries a campaign on each host, with one build and run. A row for each host says whether it is `ok`."""
    from perfcamp.orchestrator.operations.check import check_fields, check_hosts

    _, checks = check_hosts(load_to_run(campaign, Terminal()), cluster_of(cluster))
    return _by_host({name: check_fields(outcome) for name, outcome in checks.items()})


@checked
def clean(**cluster: Unpack[Hosts]) -> pd.DataFrame:
    """Removes what perfcamp keeps on hosts between campaigns. A row for each has the `bytes` freed."""
    from perfcamp.orchestrator.operations.clean import clean_hosts

    return _by_host(clean_hosts(cluster_of(cluster)))


def _by_host(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="host"))


def _ended(stopped: Stopped) -> Path:
    """An interrupt is passed on, so that the cells or lines after this call do not take it for a result."""
    if stopped.host_error:
        raise stopped.host_error
    if stopped.status.state == State.INTERRUPTED:
        raise KeyboardInterrupt(f"To resume, make the same call with directory={str(stopped.directory)!r}")
    return stopped.directory.absolute()
