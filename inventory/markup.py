"""XML as a tree whose elements know their line. Entities and deep nesting are refused."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from perfcamp.inventory.errors import InputError, suggest

MAX_DEPTH = 500


@dataclass(slots=True)
class Element:
    """An XML element that knows its file and line."""

    tag: str
    attributes: dict[str, str]
    path: Path
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *path: str) -> Iterator["Element"]:
        """The elements at the end of a path of tags, in which "*" is any tag."""
        for child in self.children:
            if path[0] in (child.tag, "*"):
                yield from child.all(*path[1:]) if path[1:] else [child]

    def only(self, tags: Sequence[str], ignoring: Sequence[str] = ()) -> list["Element"]:
        """Its children. Anything else in it is refused, since skipping that would change the meaning."""
        if self.text:
            raise self.error(f"<{self.tag}> holds bare text", f"Put it in <{tags[0]}>.")
        for child in self.children:
            if child.tag not in tags and child.tag not in ignoring:
                raise child.error(f"did not expect <{child.tag}> in <{self.tag}>", suggest(child.tag, tags))
        return [child for child in self.children if child.tag in tags]

    def field(self, tag: str) -> str:
        """The text in the first child of that name, or in that child's own first child. Empty if none."""
        child = next(self.all(tag), None)
        return "" if child is None else child.text or next((inner.text for inner in child.children), "")

    def error(self, why: str, remedy: str) -> InputError:
        return InputError(self.where, why, remedy)


class _Handler(ContentHandler):
    """Builds the tree of elements from the parser's events."""

    def __init__(self, path: Path, parser: DefusedExpatParser) -> None:
        super().__init__()
        self._path, self._parser = path, parser
        self.open = [Element("", {}, path, 0)]

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._parser.getLineNumber()}"

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if len(self.open) > MAX_DEPTH:
            raise InputError(
                self.where, f"is nested deeper than the limit of {MAX_DEPTH}", "Flatten the model."
            )
        element = Element(name, dict(attrs.items()), self._path, self._parser.getLineNumber() or 0)
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()

    def characters(self, content: str) -> None:
        self.open[-1].pieces.append(content)


def read_markup(path: Path, text: str) -> Element:
    # The text is decoded already, so its declaration goes, and only the line ends before and in it stay.
    text = re.sub(r"\A\s*<\?xml\b[^>]*>", lambda found: "\n" * found[0].count("\n"), text)
    parser = DefusedExpatParser()
    handler = _Handler(path, parser)
    parser.setContentHandler(handler)
    try:
        parser.feed(text)
        parser.close()
    except DefusedXmlException:
        why = "declares an XML entity or refers to another file"
        raise InputError(handler.where, why, "Remove the <!DOCTYPE>, and write the text out.") from None
    except SAXParseException as error:
        where = f"{path}, line {error.getLineNumber()}"
        remedy = "Close each tag, and write < and & in text as &lt; and &amp;."
        raise InputError(where, f"is not valid XML: {error.getMessage()}", remedy) from None
    return handler.open[0].children[0]
