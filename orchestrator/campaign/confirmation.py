"""The campaign behind `perfcamp best --confirm`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.campaign import planner
from perfcamp.orchestrator.campaign.calibration import Calibration
from perfcamp.orchestrator.campaign.campaign import BaseCampaign
from perfcamp.orchestrator.campaign.queue import RunPolicy, RunQueue
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.goals.confirm import ConfirmGoal
from perfcamp.orchestrator.goals.snapshot import Snapshot
from perfcamp.orchestrator.records import Draw, HostState, HostStatus, Job, Ranking, Role


class Confirmation(BaseCampaign):
    """Measures given configurations in turns, one run at a time and all on one host, to rank them.

    Its runs go into the folder's store beside the campaign's, whose own results stay as they are.
    """

    def __init__(
        self, definition: Definition, directory: Path, goal: ConfirmGoal, warmups: int, where: Sequence[str]
    ) -> None:
        super().__init__(definition, directory, goal, [goal.settings.metric], slots=1)
        self._rank: Callable[..., Ranking] = goal.ranking
        self._limited = goal.settings.limits.metrics
        self._where = list(where)
        self.ranking: Ranking | None = None  # once it has ended
        policy = RunPolicy([goal.settings.metric], Repeats(1, 1), warmups, on_one_host=True)
        self._calibration = Calibration(definition, self._history, self._hosts, None, is_on=False)
        self._queue = RunQueue(self._history, self._hosts, self._calibration, policy)
        with self._closing_on_error(), self._store.transaction():
            self._open_identity()
            self._number = self._store.add_confirmation()

    @property
    def is_running(self) -> bool:
        return self.ranking is None

    def ask(self) -> Job | None:
        return None if self._queue.out else super().ask()

    def withdraw(self, job: Job) -> None:
        super().withdraw(job)
        if job.host:
            raise _host_has_gone(job.host)

    def see_hosts(self, hosts: Mapping[str, HostStatus]) -> None:
        """It does not wait for its host to come back, as a campaign would."""
        had_hosts = bool(self._hosts.statuses)
        super().see_hosts(hosts)
        host, queue = self._queue.only_host, self._queue
        if host and had_hosts and queue.waiting and not queue.out and not self._hosts.usable(HostState.READY):
            raise _host_has_gone(host)

    def new_warnings(self) -> list[str]:
        """None, since they are among the ranking's notes."""
        return []

    def _plan(self) -> None:
        runs = self._queue.confirmations(self._goal.settings.metric, self._limited)
        decision = planner.decide(Snapshot(self._counts(), confirmations=runs), self._goal)
        with self._store.transaction():
            if isinstance(decision, planner.Confirm):
                self._queue.confirm(list(map(self._enter, decision.configurations)))
                return
            ranking = self._rank(runs)
            notes = [*ranking.notes, *self._warnings.final_notes()]
            self.ranking = replace(ranking, notes=notes, where=self._where, has_checked=True)
            self._store.save_ranking(self._number, self.ranking)

    def _enter(self, configuration: Configuration) -> Key:
        if (key := self._history.space.key(configuration)) not in self._history.drawn:
            draw = Draw(configuration, Role.CHOSEN)
            self._history.add(self._store.add_configuration(0, draw, self._number), draw, 0)
        return key


def _host_has_gone(host: str) -> HostError:
    return HostError(
        f"{host} was lost, and runs on another host would not be comparable.\nRun the same command again."
    )
