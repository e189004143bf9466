"""Making one run at a time, all on one host, so that they can be compared without calibration."""

from itertools import count

from inventory.spaces.options import Configuration
from orchestrator.campaign.measuring import MAX_LOSSES
from orchestrator.dispatch.runner import TICK_SECONDS, HostError, Runner
from orchestrator.records import Job, Result


class SingleRuns:
    def __init__(self, runner: Runner, warmup: int) -> None:
        self._runner, self._warmup, self._numbers = runner, warmup, count()
        while not runner.slots:
            runner.collect(TICK_SECONDS)
        self._host = next((name for name, host in runner.hosts.items() if host.slots), None)

    def make(self, configuration: Configuration) -> Result:
        """After its warm-ups. A lost run is made again."""
        for _ in range(MAX_LOSSES):
            result = [self._run(configuration) for _ in range(self._warmup + 1)][-1]
            if result.status != "lost":
                break
        return result

    def _run(self, configuration: Configuration) -> Result:
        self._runner.submit(Job(next(self._numbers), configuration, "confirm", self._host))
        while not (ended := self._runner.collect(TICK_SECONDS)):
            pass
        if ended[1] is None:
            raise HostError(f"{self._host} has gone, and runs on another would not compare.\nTry again.")
        return ended[1]
