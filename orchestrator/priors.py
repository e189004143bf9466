"""Old knowledge that a model starts from: the models that `--from` names, and imported tables."""

import json
import random
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from perfcamp.inventory.errors import listing
from perfcamp.inventory.spaces.serial import space_from_data, space_to_data
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.inventory.spaces.translation import Translation
from perfcamp.orchestrator.store.schema import ImportedRow

if TYPE_CHECKING:
    from perfcamp.learners.models.transfer.source import Source

_MOST_ROWS = 20_000  # of one prior. More take minutes to learn, and teach little more.
_MOST_KEYS = 300


@dataclass(frozen=True)
class Prior:
    """Values from elsewhere, in their own space. They never count as measurements."""

    name: str
    space: Space
    rows: dict[Key, dict[str, float]]

    @classmethod
    def from_json(cls, name: str, text: str) -> "Prior":
        data = json.loads(text)
        return cls(name, space_from_data(data["space"], name), {tuple(key): row for key, row in data["rows"]})

    def to_json(self) -> str:
        return json.dumps({"space": space_to_data(self.space), "rows": list(self.rows.items())})

    def values(self, metric: str) -> dict[Key, float]:
        values = [(key, row[metric]) for key, row in self.rows.items() if metric in row]
        return dict(random.Random(0).sample(values, _MOST_ROWS) if len(values) > _MOST_ROWS else values)


class Priors:
    """All that a model of this space and these metrics may learn from besides its own rows."""

    def __init__(
        self,
        space: Space,
        metrics: Sequence[str],
        models: Iterable[Prior],
        imported: Iterable[ImportedRow] = (),
    ) -> None:
        self._space, self._metrics = space, metrics
        files: dict[str, dict[Key, dict[str, float]]] = {}
        for row in imported:
            files.setdefault(row.source, {})[space.key(row.options)] = row.metrics
        self.imported: set[Key] = {key for rows in files.values() for key in rows}
        self._all = [*models, *(Prior(name, space, rows) for name, rows in files.items())]

    @cached_property
    def identity(self) -> list[Any]:
        """JSON data that changes whenever the priors do."""
        return [
            [prior.name, len(prior.rows), zlib.crc32(json.dumps([*prior.rows.items()]).encode())]
            for prior in self._all
        ]

    @cached_property
    def sources(self) -> "dict[str, list[Source]]":
        """The older models for each metric. They are fitted when they are first needed."""
        if not self._all:
            return {metric: [] for metric in self._metrics}
        from perfcamp.learners.models.transfer.source import Source  # late: it takes a second

        return {
            metric: [
                Source.fit(prior.name, prior.space, values, self._space)
                for prior in self._all
                if len(values := prior.values(metric)) > 1
            ]
            for metric in self._metrics
        }

    @cached_property
    def keys(self) -> list[Key]:
        """A sample of the configurations that they have values of, as this space has them."""
        places = [(prior, key) for prior in self._all for key in prior.rows]
        return self._translated(random.Random(0).sample(places, len(places)), _MOST_KEYS)

    def leaders(self, metric: str, goal: str, count: int) -> list[Key]:
        """The best configurations of each, as this space has them."""
        found: list[Key] = []
        for prior in self._all:
            values = prior.values(metric)
            ranked = sorted(values, key=values.__getitem__, reverse=goal == "max")
            found += self._translated([(prior, key) for key in ranked], count)
        return found

    def notes(self, weights: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
        """Sentences on how much each prior counts, by a model's `weights`."""
        for prior in self._all:
            name = prior.name
            if not (own := weights.get(name)):
                yield f"{name} is not used. It and the new data each need two values of a learned metric."
                continue
            # Adding zero turns -0.0 into 0.0.
            counts = (f"{round(weight, 2) + 0:.2f} for {metric}" for metric, weight in own.items())
            yield (
                f"{name} has a weight of {' and '.join(counts)}. At 1 the old differences between "
                "configurations hold here in full, and at 0 they are ignored. The error rests on new "
                "measurements alone."
            )
            if unshared := set(prior.space.options) ^ set(self._space.options):
                yield f"These options are in only one of {name} and this space: {listing(sorted(unshared))}."

    def _translated(self, places: Sequence[tuple[Prior, Key]], most: int) -> list[Key]:
        translations = {prior.name: Translation(prior.space, self._space) for prior in self._all}
        tried = places[: 10 * most]
        values = (translations[prior.name](prior.space.configuration(key)) for prior, key in tried)
        return list(dict.fromkeys(map(self._space.key, islice(filter(self._space.holds, values), most))))
