"""Which waiting job a host with a free slot takes. It has no sockets and no clock of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from orchestrator.records import Job

_LOOK_AHEAD = 200


@dataclass(eq=False)
class Order:
    job: Job
    work: dict[str, Any]  # for the agent
    build: str | None
    setbacks: int = 0  # how often an agent could not go on with it


@dataclass(eq=False)
class Post:
    """A host that is ready."""

    name: str
    slots: int
    builds: dict[str, float] = field(default_factory=dict)  # with the seconds that each took; 0 until made
    running: dict[int, Order] = field(default_factory=dict)  # by slot
    idle_since: float | None = None


def choose(
    post: Post, queue: Sequence[Order], posts: Sequence[Post], starting: Iterable[str], now: float
) -> Order | None:
    """A job whose build is elsewhere is taken only when waiting has cost as much as building would."""
    if len(post.running) >= post.slots or any(order.job.alone for order in post.running.values()):
        return None
    if own := next((order for order in queue if order.job.host == post.name), None):
        return _if_room(post, own)
    names, idle = {*(one.name for one in posts), *starting}, now - (post.idle_since or now)
    ranked: tuple[int, Order] | None = None
    for order in islice((one for one in queue if one.job.host is None), _LOOK_AHEAD):
        job = order.job
        if post.name in job.avoid and not names <= job.avoid:
            continue
        if job.alone:  # one host empties for it, not all
            willing = [one for one in posts if one.name not in job.avoid] or list(posts)
            if min(willing, key=lambda one: len(one.running)) is post or not post.running:
                return _if_room(post, order)
            continue
        if order.build is None or order.build in post.builds:
            return order
        held = [
            one.builds[order.build]
            for one in posts
            if order.build in one.builds and one.name not in job.avoid
        ]
        if not held or idle >= min(held):
            ranked = min(ranked or (2, order), (int(bool(held)), order), key=lambda pair: pair[0])
    return ranked and ranked[1]


def _if_room(post: Post, order: Order) -> Order | None:
    return None if order.job.alone and post.running else order
