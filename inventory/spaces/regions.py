"""Parts of a space that are given by conditions, such as where configurations fail."""

from collections.abc import Iterable

from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space


class Regions:
    """Parts of a space, each given by a condition. Tells which of them a configuration is in."""

    def __init__(self, space: Space, texts: Iterable[str] = ()) -> None:
        self._options, self.texts = space.options, list(texts)
        self._conditions = [parse(text, "a failing region") for text in self.texts]

    def holding(self, configuration: Configuration) -> str | None:
        """The first region that the configuration is in."""
        evaluation = Evaluation(self._options, configuration)
        return next((region.text for region in self._conditions if evaluation.truth(region.expression)), None)
