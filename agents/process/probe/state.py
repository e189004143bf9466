"""Summing up what the sampler has seen as the state of a run's cores."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

# The parts of a run that no sample has seen may have waited so many times as much as the rest.
_UNSEEN_WAITING = 3
_ROUNDING = 0.02  # seconds, by which the kernel's counts of a core's time may be off


class Sample(NamedTuple):
    """One look at a run's threads."""

    when: float  # by the monotonic clock
    runnable: int  # threads that ran or waited for a core
    wanted: int  # cores that they could have used
    placed: int  # cores that they were on
    loop: float  # the seconds that the probe's loop took on one of their cores, or 0
    older_waited: float = 0.0  # so far, by the threads that are older than the run, as a service's are


class Watched(NamedTuple):
    """A run, as the sampler and the kernel's counters show it. Times are in seconds."""

    began: float
    seconds: float
    samples: Sequence[Sample]
    cpu: float  # of all its threads
    ran: float  # by each thread's counter when it was last seen, as is the next
    waited: float  # by the threads that the run has started
    longest_wait: float  # of one thread, in all
    others: float  # the CPU time that went elsewhere on its cores, by the kernel's coarse count
    stolen: float  # the part of that which a hypervisor took. No thread's counter has it.
    loop_after: float = 0.0


def core_state(run: Watched) -> dict[str, float] | None:
    """The fields of the estimator's `CoreState`. None if no sample has seen the program run."""
    samples = [sample for sample in run.samples if run.began <= sample.when <= run.began + run.seconds]
    if not (timed := [sample for sample in samples if sample.loop]) or run.cpu <= 0:
        return None
    # Older threads also wait before and after the run, so only their waits between its samples count.
    run = run._replace(waited=run.waited + samples[-1].older_waited - samples[0].older_waited)
    middles = [(first.when + second.when) / 2 for first, second in pairwise(samples)]
    spans = [end - start for start, end in pairwise([run.began, *middles, run.began + run.seconds])]
    weighted = list(zip(samples, spans, strict=True))
    active = sum(span for sample, span in weighted if sample.loop)
    wanted = sum(sample.wanted * span for sample, span in weighted)
    threads = max(wanted / active, 1)
    taken = _taken(run, weighted)
    average_wait = run.waited * active / sum(sample.runnable * span for sample, span in weighted)
    uneven = max(min(run.longest_wait, run.waited) - average_wait, 0) * min(taken / max(run.waited, 1e-9), 1)
    delay = min(taken / threads, max(run.seconds - run.cpu / max(sample.wanted for sample in samples), 0))
    return {
        # The work that a core does is the integral of its speed, so this is a harmonic mean.
        "probe": round(active / sum(span / sample.loop for sample, span in weighted if sample.loop), 9),
        "taken": round(delay / run.seconds, 4),
        "uneven": round(min(uneven, (run.seconds - delay) / 2) / run.seconds, 4),
        "working": round(min(run.cpu / threads / (run.seconds - delay), 1), 3),
        "threads": round(threads, 2),
        "own_effect": round(math.log(timed[-1].loop / (run.loop_after or timed[-1].loop)), 3),
    }


def unseen_state(probe: float, seconds: float, cpu: float) -> dict[str, float]:
    """That of a run of which only the times are known, on cores of this speed."""
    return {
        "probe": probe,
        "working": round(min(cpu / seconds, 1), 3),
        "threads": round(max(cpu / seconds, 1), 2),
    }


def _taken(run: Watched, weighted: list[tuple[Sample, float]]) -> float:
    """The CPU seconds that the run's threads wanted, and that others got.

    The samples give an estimate that covers short-lived processes, but it takes a sleep that falls between
    two samples for a wait. The counters are exact, but miss the end of each thread. So they bound the
    estimate. Threads that wait for each other are a cost of the program, and do not count.
    """
    estimate = sum(sample.wanted * span for sample, span in weighted) - run.cpu
    least = run.waited - sum((sample.runnable - sample.wanted) * span for sample, span in weighted)
    last, last_span = weighted[-1]
    unseen = run.cpu - run.ran + last.wanted * last_span
    stolen = run.stolen + _ROUNDING if run.stolen else 0
    most = least + _UNSEEN_WAITING * unseen * run.waited / max(run.ran, 1e-9) + stolen
    taken = min(max(estimate, least), most, max(run.others, 0) + _ROUNDING)
    # Threads that share a core may have left the next one idle, or may have been pushed together by others.
    in_doubt = sum((sample.wanted - sample.placed) * span for sample, span in weighted)
    return max(min(max(run.others, taken - in_doubt), taken), 0)
