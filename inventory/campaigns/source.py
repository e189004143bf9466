"""A campaign file laid over the built-in that it uses, and checked against the schema."""

from pathlib import Path
from typing import Any

from perfcamp.inventory.campaigns.document import Document, Place
from perfcamp.inventory.campaigns.schema import CampaignSection
from perfcamp.inventory.campaigns.validation import S, keys, section, validate
from perfcamp.inventory.errors import InputError, suggest
from perfcamp.inventory.spaces.expressions import names
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.systems import built_ins

_LIMITS = {"max_time", "max_configurations"}


class CampaignSource:
    """A campaign file's settings, with the file and line that each came from."""

    def __init__(self, document: Document) -> None:
        self.path = document.path
        document, self.secrets = document.without_secrets()
        self.documents = [document]  # the user's first
        self.settings = self.validate(CampaignSection, document.data, ())
        if (name := self.settings.system.use) is not None:
            if name not in built_ins():
                raise self.error(
                    ("system", "use"), f"no built-in is called '{name}'", suggest(name, built_ins())
                )
            self.documents.append(Document.read(built_ins()[name]))
            self.settings = self.validate(CampaignSection, _overlay(*self.documents), ())

    def where(self, place: Place) -> str:
        return self._document(place).where(place)

    def names_in_require(self) -> list[str]:
        """The options and metrics that `require` mentions."""
        texts = enumerate(self.settings.learn.require)
        conditions = (
            parse(text, self.where(("learn", "require", place)), is_limit=True) for place, text in texts
        )
        return [name for condition in conditions for name in names(condition.expression)]

    def folder(self, place: Place) -> Path:
        """What a path under this key is relative to."""
        return self._document(place).path.parent

    def error(self, place: Place, why: str, remedy: str) -> InputError:
        return InputError(self.where(place), why, remedy)

    def validate(self, schema: type[S], data: object, place: Place) -> S:
        return validate(schema, data, lambda inner: self.where((*place, *inner)), _where_it_belongs)

    def _document(self, place: Place) -> Document:
        return next((document for document in self.documents if document.holds(place)), self.documents[0])


def _overlay(own: Document, built_in: Document) -> dict[str, Any]:
    def merge(base: Any, over: Any, place: Place) -> Any:
        replaces = place[:1] == ("options",) and len(place) == 2
        if replaces or not (isinstance(base, dict) and isinstance(over, dict)):
            return over
        return base | {key: merge(base.get(key), value, (*place, key)) for key, value in over.items()}

    base = dict(built_in.data)
    # A built-in's limit guards its own target. It must not cut a longer campaign or draw out a search.
    if _LIMITS & own.data.get("stop", {}).keys() or own.data.get("learn", {}).get("mode") == "search":
        base["stop"] = {key: value for key, value in base.get("stop", {}).items() if key not in _LIMITS}
    return dict(merge(base, own.data, ()))


def _where_it_belongs(key: str) -> str | None:
    if key in ("constraints", "space"):
        return "Move it to the top of the file, before the first [table]."
    for table in ("system", "measure", "learn", "stop"):
        if key in keys(section(CampaignSection, (table,))):
            return f"Move it to [{table}]."
    return None
