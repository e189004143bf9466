"""The queue of a comparison: the two runs of a pair are made on one host, one right after the other."""

from dataclasses import dataclass, field

from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.loop.queue import Measurement, RunPolicy, RunQueue
from perfcamp.orchestrator.loop.references import ReferenceRuns
from perfcamp.orchestrator.records import Job, Purpose, Result


@dataclass
class OpenPair:
    """A pair whose runs are being made."""

    number: int  # its id in the store
    keys: list[Key]  # of both versions, in the order of their runs
    ended: dict[Key, tuple[Job, Result]] = field(default_factory=dict)


class PairQueue(RunQueue):
    """Orders the runs of pairs. Each run is a measurement with its own warm-ups and retries."""

    def __init__(
        self, history: History, hosts: HostHistory, references: ReferenceRuns, policy: RunPolicy
    ) -> None:
        super().__init__(history, hosts, references, policy)
        self.pairs: dict[Measurement, OpenPair] = {}

    def add(self, pair: OpenPair) -> None:
        self.waiting.append(self._run_of(pair, None))

    def receive(self, job: Job, result: Result) -> str | None:
        """The run's status, if it ends its pair. The caller then takes the pair out of `pairs`."""
        measurement = self.out.pop(job.id)
        measurement.add(result, self._hosts)
        if (status := measurement.status(self._history.estimator.scale)) is None:
            self.waiting.appendleft(measurement)
            return None
        pair = self.pairs[measurement]
        pair.ended[measurement.key] = job, result
        results = [result for _, result in pair.ended.values()]
        if len(results) == 2 and (
            results[0].host == result.host or not all(ended.worked for ended in results)
        ):
            return status
        del self.pairs[measurement]
        if len(results) == 2:  # the second run had to move to another host, so the two do not compare
            pair.ended.clear()
        stays = pair.ended and result.host in self._hosts.statuses
        self.waiting.appendleft(self._run_of(pair, result.host if stays else None))
        return None

    def _run_of(self, pair: OpenPair, host: str | None) -> Measurement:
        measurement = Measurement(pair.keys[len(pair.ended)], self.policy, Purpose.COMPARE, host=host)
        self.pairs[measurement] = pair
        return measurement
