"""The Universal Variability Language: its boolean level, group cardinalities, and sums of attributes."""

import re
from collections.abc import Container
from pathlib import Path

from perfcamp.inventory.errors import shorten, suggest
from perfcamp.inventory.feature_models.builder import FeatureTreeBuilder, feature
from perfcamp.inventory.feature_models.uvl_lines import NESTING, Line, read_lines
from perfcamp.inventory.spaces.expressions import FUNCTIONS, Name, unparse
from perfcamp.inventory.spaces.parser import parse

_NAME = r"""(?:"[^"]*"|[^\W\d][\w#§%?\\';]*)"""
_FEATURE = re.compile(
    rf"(?:(?P<type>Boolean|Integer|Real|String)\s+)?(?P<name>{_NAME})\s*"
    r"(?P<copies>cardinality\s*\[[^\]]*\])?\s*(?:\{(?P<attributes>.*)\})?"
)
_RANGE = re.compile(r"\[\s*(\d{1,9})\s*(?:\.\.\s*(\d{1,9}|\*)\s*)?\]")
_REFERENCE = re.compile(
    rf"\d[\w.]*|'[^']*'|sum\s*\(\s*(?:(?P<scope>{_NAME})\s*,\s*)?(?P<summed>{_NAME})\s*\)"
    rf"|(?P<feature>{_NAME})(?:\.(?P<attribute>{_NAME})|(?P<call>\s*\())?"
)
_GROUPS = ("mandatory", "optional", "alternative", "or")
_SECTIONS = ("namespace", "include", "features", "constraints")


def read(path: Path, text: str) -> FeatureTreeBuilder:
    reader = _Reader()
    for section in read_lines(path, text):
        keyword = section.text.split()[0]
        if keyword in ("features", "constraints") and section.text != keyword:
            raise section.error(
                f"more follows '{keyword}' on its line", "Put that on the next line, indented."
            )
        if keyword == "namespace" and section.children:
            raise section.children[0].error(
                "is indented under the namespace", "Start a section at the margin."
            )
        if keyword == "features":
            reader.read_tree(section.children)
        elif keyword == "constraints":
            reader.constraints += section.children
        elif keyword == "imports":
            raise section.error("imports are not read", "Export the model as one file.")
        elif keyword not in _SECTIONS:
            raise section.error(
                f"unknown section '{shorten(keyword, 40)}'",
                f"If it is not a section, indent it. {suggest(keyword, _SECTIONS)}",
            )
    for line in reader.constraints:
        reader.read_constraint(line)
    return reader.builder


class _Reader:
    """Reads the tree and the constraints of a UVL model."""

    def __init__(self) -> None:
        self.builder = FeatureTreeBuilder()
        self.constraints: list[Line] = []
        self._numbers: dict[str, dict[str, str]] = {}  # an attribute's value for each feature that has it

    def read_tree(self, tops: list[Line]) -> None:
        pending: list[tuple[Line, str | None, str]] = [(top, None, "mandatory") for top in reversed(tops)]
        while pending:
            line, parent, role = pending.pop()
            name, attributes = _declaration(line)
            abstract = self._read_attributes(name, attributes, line)
            self.builder.add(feature(name, parent, role, "" if abstract else None), line.where)
            for group in line.children:
                members = [_declaration(child)[0] for child in group.children]
                self.builder.group(name, members, *_bounds(group), group.where)
            children = [(child, name, group.text) for group in line.children for child in group.children]
            pending += reversed(children)

    def read_constraint(self, line: Line) -> None:
        if line.children:
            raise line.children[0].error("is indented under a constraint", "Indent all constraints alike.")

        def spell(token: re.Match[str]) -> str:
            if token["attribute"]:
                return self._sum(token["attribute"].strip('"'), {token["feature"].strip('"')}, line)
            if token["scope"]:
                root, attribute = token["scope"].strip('"'), token["summed"].strip('"')
                if root not in self.builder.options:  # tools differ in the order
                    root, attribute = attribute, root
                return self._sum(attribute, self._subtree(root, line), line)
            if token["summed"]:
                return self._sum(token["summed"].strip('"'), self.builder.options, line)
            if not token["feature"] or (token["call"] and token["feature"] in FUNCTIONS):
                return token[0]
            return unparse(Name(token["feature"].strip('"'))) + (token["call"] or "")

        condition = parse(_REFERENCE.sub(spell, line.text), line.where, implies_to_the_right=False)
        self.builder.constrain(condition.expression, line.where)

    def _subtree(self, root: str, line: Line) -> set[str]:
        if root not in self.builder.options:
            raise line.error(f"'{root}' is not a feature", suggest(root, self.builder.options))
        found = {root}
        for name, option in self.builder.options.items():  # a parent comes before its children
            if option.parent in found:
                found.add(name)
        return found

    def _sum(self, attribute: str, owners: Container[str], line: Line) -> str:
        """An attribute counts while its feature is on."""
        values = {name: value for name, value in self._numbers.get(attribute, {}).items() if name in owners}
        if not values:
            raise line.error(f"'{attribute}' is not a numeric attribute", suggest(attribute, self._numbers))
        return "(" + " + ".join(f"{unparse(Name(name))} * {value}" for name, value in values.items()) + ")"

    def _read_attributes(self, name: str, attributes: str, line: Line) -> bool:
        """Notes its numbers and constraints. Returns whether it is abstract."""
        abstract = False
        for attribute in _split(attributes):
            key, value = (part.strip() for part in re.split(rf"({_NAME})", attribute + " _", maxsplit=1)[1:])
            key, value = key.strip('"'), value.removesuffix("_").strip()
            if key == "abstract":
                abstract = value != "false"
            elif key in ("constraint", "constraints"):
                texts = _split(value[1:-1]) if key == "constraints" else [value]
                self.constraints += [Line(text, line.where) for text in texts]
            elif re.fullmatch(r"-?\d*\.?\d+([eE][-+]?\d+)?", value):
                self._numbers.setdefault(key, {})[name] = value
        return abstract


def _declaration(line: Line) -> tuple[str, str]:
    """A feature's name and attributes."""
    found = _FEATURE.fullmatch(line.text)
    if found is None or line.text in _GROUPS:
        remedy = "Write a feature's name here. Put an unusual name in double quotes."
        raise line.error(f"'{shorten(line.text, 60)}' is not a feature", remedy)
    if found["type"] not in (None, "Boolean") or found["copies"]:
        why = f"{found['copies'] or found['type']} features are not read"
        raise line.error(why, "Leave it out here, and declare it under [options] in the campaign file.")
    return found["name"].strip('"'), found["attributes"] or ""


def _bounds(group: Line) -> tuple[int, int]:
    size = len(group.children)
    if written := _RANGE.fullmatch(group.text):
        bounds = int(written[1]), size if written[2] == "*" else int(written[2] or written[1])
    elif group.text in _GROUPS:
        bounds = {"alternative": (1, 1), "or": (1, size)}.get(group.text, (0, size))
    else:
        raise group.error(
            f"'{shorten(group.text, 60)}' is not a group", suggest(group.text, (*_GROUPS, "[1..2]"))
        )
    if not size:
        raise group.error(f"the group '{group.text}' is empty", "Indent its features under it.")
    return bounds


def _split(text: str) -> list[str]:
    """Splits the text at the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for piece in re.findall(r""""[^"]*"|'[^']*'|[^"',(){}\[\]]+|.""", text):
        depth += NESTING.get(piece, 0)
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]
