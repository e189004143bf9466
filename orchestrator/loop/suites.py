"""One run of a suite measures all of its benchmarks. Each gets a result of its own, and so a row."""

from dataclasses import replace

from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.names import BENCHMARK
from perfcamp.orchestrator.records import Job, Result, RunStatus


def by_benchmark(job: Job, result: Result) -> dict[str, Result]:
    """The job's own benchmark comes first, and keeps the run's output. Without one, the first does."""
    times = dict(result.benchmarks or {})
    own = str(job.configuration[BENCHMARK] or next(iter(times)))
    part = replace(result, command="", stdout="", stderr="", reason="", seconds=None, part_of=job.id)
    found = {}
    for name in dict.fromkeys([own, *times]):
        run = replace(result if name == own else part, benchmarks=None)
        if run.cores:
            run = replace(run, options=job.configuration | {BENCHMARK: name})
        if (seconds := times.get(name)) is not None:
            found[name] = replace(run, metrics={WALL_TIME.name: seconds})
        else:
            why = "reported an error in" if name in times else "reported no result of"
            found[name] = replace(run, status=RunStatus.FAILED, metrics={}, reason=f"{why} this benchmark")
    return found
