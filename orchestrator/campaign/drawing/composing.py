"""What the next round is made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inventory.campaigns.definition import Definition
from inventory.spaces.options import Configuration
from inventory.spaces.space import Key
from learners.acquisition.sizes import FIRST_ROUND, round_size
from orchestrator.campaign.drawing.rounds import MAX_ROUND, Rounds
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.campaign.ledger import Ledger
from orchestrator.records import CHOSEN, UNIFORM, Draw, Prediction

if TYPE_CHECKING:
    from learners.stopping.audit import Audit
    from orchestrator.model import Model

_DRAWS_FOR_A_PROBE = 25
_MANY_ROWS = 80


@dataclass(frozen=True)
class Composer:
    definition: Definition
    ledger: Ledger
    rounds: Rounds
    survey: Survey
    rows: dict[Key, dict[str, float]]  # measured and imported
    model: "Model | None"  # to be audited
    audits: "list[Audit]"

    def compose(self, seed: int, least: int, room: float) -> list[Draw]:
        """At least `least` if the space and the budget have as many, so that no slot is idle."""
        rounds, drawn = self.rounds, self.ledger.drawn
        if rounds.has_design and (planned := rounds.planned(seed, drawn, int(min(MAX_ROUND, room)))):
            return _chosen(planned)
        size, share = self._size_and_share()
        size = int(min(max(size, least), MAX_ROUND, room))
        teaching = round(size * share)
        searching = self.definition.rule == "search" and len(self.rows) >= FIRST_ROUND
        if rounds.has_plan and not rounds.has_design and not searching:
            chosen = rounds.planned(seed, drawn, teaching)
            return [*_chosen(chosen), *self._uniform(size - len(chosen), chosen)]
        probes = self._probes(size)
        uniform = self._uniform(max(size - len(probes) - teaching, 0), [])
        chosen = self._steered(size - len(probes) - len(uniform), uniform) if teaching else []
        # Beside chosen ones, further draws are not quite uniform, and so are no audit.
        others = [*(draw.configuration for draw in uniform), *chosen]
        missing = size - len(probes) - len(others)
        filling = self.survey.draws(missing, "filling", self._keys(others)) if missing and chosen else []
        probes = [one for one in probes if one not in chosen]
        return [*uniform, *_chosen([*chosen, *filling, *probes])] or _chosen(self.survey.within_avoided(size))

    def _size_and_share(self) -> tuple[int, float]:
        """The round's size, and the share of it that is chosen and not drawn uniformly."""
        rule, rounds, rows = self.definition.rule, self.rounds, self.ledger.measured
        steers = rounds.is_active or (rounds.has_plan and not rounds.has_design)
        if rule in ("validation", "budget") and not rounds.is_active:
            return max(len(self.definition.space.options), rows // 10 + 1), float(steers)
        if len(self.rows) < FIRST_ROUND:
            return FIRST_ROUND - len(self.rows), float(steers and not rounds.is_active)
        if rule == "search":
            return 1 + rows // 50, 1.0
        size = round_size(rows)
        if rule != "confident":
            return max(size, rows // 4), 1.0
        target = self.definition.settings.stop.error
        share = max((audit.active_share(target) for audit in self.audits), default=0.0) if steers else 0.0
        if rows >= _MANY_ROWS and self.audits:  # far from the target, there is no need to look so often
            forecasts = (audit.forecast(target, len(self.rows), 0) or math.inf for audit in self.audits)
            size = max(size, int(min(max(forecasts) / 4, rows)))
        if not share and self.audits:
            size = max(size // 3, *(audit.still_needed(target, size) or size for audit in self.audits))
        return size, share

    def _uniform(self, count: int, beside: list[Configuration]) -> list[Draw]:
        drawn = self.survey.draws(count, "", self._keys(beside)) if count else []
        if not (model := self.model) or not drawn or len(model.measured) < FIRST_ROUND:
            return [Draw(one, UNIFORM) for one in drawn]
        predicted = {metric: model.predict(drawn, metric).tolist() for metric in model.learners}
        return [
            Draw(one, UNIFORM, Prediction(len(model.measured), dict(zip(predicted, values, strict=True))))
            for one, *values in zip(drawn, *predicted.values(), strict=True)
        ]

    def _steered(self, count: int, beside: list[Draw]) -> list[Configuration]:
        from orchestrator.campaign.drawing.choosing import instructive, promising

        definition, drawn = self.definition, self.ledger.drawn
        if definition.rule == "search":
            metric = definition.learned[0]
            return promising(self.survey, self.rows, metric, definition.goal(metric), drawn, count)
        taken = [
            *(key for key in drawn if key not in self.rows),
            *self._keys(one.configuration for one in beside),
        ]
        return instructive(self.survey, self.rows, definition.learned, taken, count)

    def _probes(self, size: int) -> list[Configuration]:
        """Now and then a region that counts as failing is tried again, in case it was drawn too wide."""
        drawn = len(self.ledger.drawn)
        due = (drawn + size) // _DRAWS_FOR_A_PROBE - drawn // _DRAWS_FOR_A_PROBE
        return self.survey.within_avoided(due) if due and self.survey.avoided.texts else []

    def _keys(self, configurations: Iterable[Configuration]) -> list[Key]:
        return [self.definition.space.key(one) for one in configurations]


def _chosen(configurations: Iterable[Configuration]) -> list[Draw]:
    return [Draw(one, CHOSEN) for one in configurations]
