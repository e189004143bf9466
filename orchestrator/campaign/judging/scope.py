"""From which configuration on a campaign's results count towards its bound."""

from typing import Any

from inventory.spaces.regions import Regions
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.store.writer import Store

_MOST_UNAUDITED = 0.01


class Scope:
    """Errors count while the learner and the imports stay the same, and draws while the space does.

    Places are counted in the order drawn. Whatever makes or changes one belongs inside a transaction.
    """

    def __init__(self, store: Store, drawn: int, space: Any, model: Any) -> None:
        self._store = store
        saved = store.get("scope") or {"space": space, "model": model, "draws": 0, "errors": 0, "avoided": []}
        if saved["space"] != space:
            saved |= {"draws": drawn, "errors": drawn, "avoided": []}
        if saved["model"] != model:
            saved["errors"] = drawn
        self._saved = {**saved, "space": space, "model": model}
        store.set({"scope": self._saved})

    @property
    def identity(self) -> list[Any]:
        return [self._saved[key] for key in ("space", "model", "errors")]

    @property
    def draws_since(self) -> int:
        return int(self._saved["draws"])

    @property
    def errors_since(self) -> int:
        return int(self._saved["errors"])

    def follow(self, survey: Survey, sources: list[Any], drawn: int) -> None:
        """Starts anew if other imports train the model, or if an avoided region no longer fails."""
        if sources != self._saved.get("sources", []):
            self._saved |= {"sources": sources, "errors": drawn}
            self._store.set({"scope": self._saved})
        before, now = self._saved["avoided"], survey.avoided.texts
        if set(before) == set(now):
            return
        dropped = Regions(survey.space, (text for text in before if text not in now))
        if dropped.texts and sum(bool(dropped.holding(one)) for one in survey.pool) > _MOST_UNAUDITED * len(
            survey.pool
        ):
            self._saved |= {"draws": drawn, "errors": drawn, "avoided": now}
        else:
            self._saved["avoided"] = list(dict.fromkeys([*before, *now]))
        self._store.set({"scope": self._saved})
