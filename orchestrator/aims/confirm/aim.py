"""The aim behind `perfcamp best --confirm`."""

from collections.abc import Sequence
from dataclasses import replace

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.orchestrator.aims.confirm.standings import later_best
from perfcamp.orchestrator.aims.confirm.turns import Turns
from perfcamp.orchestrator.errors import HostError
from perfcamp.orchestrator.loop.aim import Aim
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.loop.notes import noise_notes
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy
from perfcamp.orchestrator.records import Draw, HostState, Job, Ranking, Role, State
from perfcamp.orchestrator.status import Status


class ConfirmAim(Aim):
    """Measures given configurations in turns, one run at a time and all on one host, to rank them.

    Its runs go into the folder's store beside the campaign's, whose own results stay as they are.
    """

    owns_the_folder = False

    def __init__(
        self, definition: Definition, turns: Turns, warmups: int = 0, where: Sequence[str] = ()
    ) -> None:
        """`where` are the conditions that the candidates were chosen under."""
        super().__init__(definition, [turns.contest.metric])
        self._turns, self._warmups, self._where = turns, warmups, list(where)
        self._has_had_hosts = False
        self.ranking: Ranking | None = None  # once it has ended

    def open(self, ledger: Ledger) -> None:
        self.ledger, self.status = ledger, Status(self.definition.name, State.RUNNING, 0, "confirm")
        with ledger.store.transaction():
            ledger.begin(RunPolicy(list(self.metrics), Repeats(1, 1), self._warmups, on_one_host=True))
            self._number = ledger.store.add_confirmation()

    def next_measurement(self) -> Measurement | None:
        return None if self.ledger.queue.out else super().next_measurement()

    def plan(self) -> None:
        ledger, contest = self.ledger, self._turns.contest
        runs = ledger.queue.confirmations(contest.metric, contest.limits.metrics)
        with ledger.store.transaction():
            if turn := self._turns.next_turn(runs):
                ledger.queue.confirm(list(map(self._enter, turn)))
                return
            ranking = self._turns.ranking(runs)
            notes = [
                *ranking.notes,
                *ledger.warnings.final_notes(),
                *noise_notes(ledger.calibration, self.metrics),
            ]
            self.ranking = replace(ranking, notes=notes, where=self._where)
            ledger.store.save_ranking(self._number, self.ranking, ledger.calibration.scale)
            self._update_the_search()
        self.status = replace(self.status, state=State.FOUND)

    def hosts_changed(self, withdrawn: Job | None) -> None:
        """It does not wait for its host to come back, as other aims would."""
        hosts, queue = self.ledger.hosts, self.ledger.queue
        is_stranded = (
            self._has_had_hosts and queue.waiting and not queue.out and not hosts.usable(HostState.READY)
        )
        self._has_had_hosts = bool(hosts.statuses)
        if host := withdrawn.host if withdrawn else is_stranded and queue.only_host:
            why = f"{host} was lost, and runs on another host would not be comparable."
            raise HostError(f"{why}\nRun the same command again.")

    def _update_the_search(self) -> None:
        """If this has asked a search's own question again, its winner is now the search's."""
        store = self.ledger.store
        status = store.saved_status()
        if not (status.best and self._asks_as_before(status)):
            return
        if best := later_best(store.rankings(only_current=True), self.definition):
            store.save_status(replace(status, best=best))

    def _asks_as_before(self, status: Status) -> bool:
        """The campaign file may have been given another question since the search."""
        definition, store = self.definition, self.ledger.store
        goals = store.origin().goals
        return (
            store.layout().learned == definition.learned
            and all(goals.get(name) == definition.goal(name) for name in definition.learned)
            and status.require == list(definition.settings.learn.require)
        )

    def _enter(self, configuration: Configuration) -> Key:
        if (key := self.ledger.history.space.key(configuration)) not in self.ledger.history.drawn:
            self.ledger.enter(Draw(configuration, Role.CHOSEN), 0, self._number)
        return key
