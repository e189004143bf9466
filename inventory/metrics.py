"""What perfcamp knows about a metric, and the metrics that it measures itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """Code asks this record about a metric, and never tests its name."""

    name: str
    unit: str = ""
    goal: str = "min"
    follows_speed: bool = True  # of its host, so that a factor can correct it
    is_duration: bool = False  # of the whole run, which must therefore be long enough to time
    is_wall_time: bool = False  # a run that is stopped gives a lower bound of it
    is_cpu_time: bool = False  # sleep and waiting are no part of it
    is_sampled: bool = False  # it is looked at while the program runs, and small values are missed
    is_of_service: bool = False  # it is recorded only where a campaign asks for it
    is_counted: bool = False  # by a further run, and only where a campaign asks for it


WALL_TIME = Metric("time", "s", is_duration=True, is_wall_time=True)
CPU_TIME = Metric("cpu", "s", is_duration=True, is_cpu_time=True)
# Memory differs between hosts by a floor, and not by a factor.
MEMORY = Metric("memory", "B", follows_speed=False, is_sampled=True)
INSTRUCTIONS = Metric("instructions", follows_speed=False, is_counted=True)

_MEASURED = {
    metric.name: metric
    for metric in (
        WALL_TIME,
        CPU_TIME,
        MEMORY,
        INSTRUCTIONS,
        Metric("service_cpu", "s", is_cpu_time=True, is_of_service=True),
        Metric("service_memory", "B", follows_speed=False, is_of_service=True),
    )
}

BUILT_IN_METRICS = tuple(
    name for name, metric in _MEASURED.items() if not (metric.is_of_service or metric.is_counted)
)
SERVICE_METRICS = tuple(name for name, metric in _MEASURED.items() if metric.is_of_service)
UNITS = {name: metric.unit for name, metric in _MEASURED.items() if metric.unit}


def metric_named(name: str) -> Metric:
    """What the name alone tells. `Definition.metric` adds what a campaign file says."""
    return _MEASURED.get(name) or Metric(name)
