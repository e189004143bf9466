"""The queue of a comparison: the two runs of a pair are made on one host, one right after the other."""

from dataclasses import dataclass, field

from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy, RunQueue
from perfcamp.orchestrator.loop.references import ReferenceRuns
from perfcamp.orchestrator.records import Job, Purpose, Result

Ended = tuple[Job, Result]


@dataclass
class Chain:
    """Runs of one configuration on several versions. Each makes a pair with the next, so they share runs."""

    keys: list[Key]  # in the order of their runs
    numbers: list[int] = field(default_factory=list)  # of those pairs, in the store
    last: Ended | None = None  # the run of the first key, if it has been made

    def reversed(self) -> "Chain":
        return Chain(self.keys[::-1], self.numbers[::-1])


class PairQueue(RunQueue):
    """Orders the runs of chains. Each run is a measurement with its own warm-ups and retries."""

    def __init__(
        self, history: History, hosts: HostHistory, references: ReferenceRuns, policy: RunPolicy
    ) -> None:
        super().__init__(history, hosts, references, policy)
        self._chains: dict[Measurement, Chain] = {}
        self.ended: dict[Measurement, tuple[int, Ended, Ended]] = {}  # pairs, with their runs in order

    def add(self, chain: Chain) -> None:
        self.waiting.append(self._next_run(chain, None))

    def add_profile(self, key: Key) -> None:
        self.waiting.append(Measurement(key, self._one_run, Purpose.PROFILE))

    def receive(self, job: Job, result: Result) -> str | None:
        """The run's status, if it ends a pair. The caller then takes that out of `ended`."""
        measurement = self.out.pop(job.id)
        measurement.add(result, self._hosts)
        if (status := measurement.status(self._history.estimator.scale)) is None:
            self.waiting.appendleft(measurement)
            return None
        if not (chain := self._chains.pop(measurement, None)):
            return None
        first, chain.last = chain.last, (job, result)
        if first and first[1].worked and result.worked and first[1].host != result.host:
            chain.last = None  # the second run had to move to another host, so the two do not compare
        elif first:
            self.ended[measurement] = chain.numbers.pop(0), first, (job, result)
            del chain.keys[0]
        if chain.numbers:
            stays = chain.last and result.host in self._hosts.statuses
            self.waiting.appendleft(self._next_run(chain, result.host if stays else None))
        return status if measurement in self.ended else None

    def _next_run(self, chain: Chain, host: str | None) -> Measurement:
        measurement = Measurement(chain.keys[1 if chain.last else 0], self.policy, Purpose.COMPARE, host=host)
        self._chains[measurement] = chain
        return measurement
