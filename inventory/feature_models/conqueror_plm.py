"""SPL Conqueror's older models: <plm>, whose elements refer to each other by id."""

from perfcamp.inventory.errors import suggest
from perfcamp.inventory.feature_models.builder import FeatureTreeBuilder, feature
from perfcamp.inventory.feature_models.conqueror_text import ConstraintTranslator
from perfcamp.inventory.markup import Element
from perfcamp.inventory.spaces.expressions import Name, call

_GROUPS = {"alternative": "alternative", "commulative": "or"}
_RELATIONS = (*_GROUPS, "requires", "excludes")


def read(root: Element) -> FeatureTreeBuilder:
    builder = FeatureTreeBuilder()
    elements = list(root.all("element"))
    named = {element.attributes.get("id", ""): element.attributes.get("name", "") for element in elements}
    for element in elements:
        _add(builder, element, named)
    translator = ConstraintTranslator(builder.options)
    for clause in root.all("furtherConstraints", "*"):
        if clause.text:
            builder.constrain(translator.logic(clause), clause.where)
    return builder


def _add(builder: FeatureTreeBuilder, element: Element, named: dict[str, str]) -> None:
    def name_of(reference: Element) -> str:
        key = reference.field("id") or reference.text
        if key not in named and not reference.field("name"):
            raise reference.error(f"no element has the id '{key}'", "Give the id of a declared element.")
        return named.get(key) or reference.field("name")

    name = element.attributes.get("name", "")
    parents = [child for child in element.all("parentElement") if child.children or child.text]
    parent = name_of(parents[0]) if parents else None
    related: dict[str, list[str]] = {kind: [] for kind in _RELATIONS}
    for constraint in element.all("constraints", "constraint"):
        if (kind := constraint.attributes.get("type", "")) not in related:
            raise constraint.error(f"unknown type of constraint '{kind}'", suggest(kind, related))
        related[kind] += map(name_of, constraint.children)
    role = "optional" if element.attributes.get("optional", "").lower() == "true" else "mandatory"
    for kind in _GROUPS:
        if related[kind]:
            role, members = _GROUPS[kind], sorted({name, *related[kind]})
            builder.group(parent, members, 1, 1 if role == "alternative" else len(members), element.where)
    builder.add(feature(name, parent, role, element.field("generationParameter") or None), element.where)
    for other in related["requires"]:
        builder.constrain(call("=>", Name(name), Name(other)), element.where)
    for other in related["excludes"]:
        builder.constrain(call("not", call("and", Name(name), Name(other))), element.where)
