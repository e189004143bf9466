"""FeatureIDE's XML."""

from perfcamp.inventory.feature_models.builder import MAX_NESTING, FeatureTreeBuilder, feature, too_deep
from perfcamp.inventory.markup import Element
from perfcamp.inventory.spaces.expressions import Call, Expression, Name, call, joined

_FEATURES = {"feature": None, "and": None, "alt": "alternative", "or": "or"}
_REMARKS = ("description", "graphics", "attribute", "property", "tags")
_FIXED = {"not": ("not", 1), "imp": ("=>", 2), "eq": ("<=>", 2)}
_CHAINS = {"conj": "and", "disj": "or"}
_OPERATORS = ("var", "atmost1", "choose1", *_FIXED, *_CHAINS)


def read(root: Element, old_reading: bool = False) -> FeatureTreeBuilder:
    builder = FeatureTreeBuilder()
    tops = [top for struct in root.all("struct") for top in struct.only(tuple(_FEATURES), _REMARKS)]
    pending: list[tuple[Element, str | None, str]] = [(top, None, "mandatory") for top in reversed(tops)]
    while pending:
        element, parent, role = pending.pop()
        name = element.attributes.get("name", "")
        builder.add(feature(name, parent, role, "" if _says(element, "abstract") else None), element.where)
        children = element.only(tuple(_FEATURES), _REMARKS)
        group = _FEATURES[element.tag] if len(children) > 1 else None
        if group:
            members = [child.attributes.get("name", "") for child in children]
            builder.group(name, members, 1, 1 if group == "alternative" else len(members), element.where)
        for child in reversed(children):
            # As in FeatureIDE, the only child of a group is mandatory.
            is_mandatory = _says(child, "mandatory") or (_FEATURES[element.tag] and not old_reading)
            pending.append((child, name, group or ("mandatory" if is_mandatory else "optional")))
    for rule in (rule for section in root.all("constraints") for rule in section.only(["rule"], _REMARKS)):
        for element in rule.only(_OPERATORS, _REMARKS):
            builder.constrain(_expression(element, 0), rule.where)
    return builder


def _says(element: Element, attribute: str) -> bool:
    return element.attributes.get(attribute, "").strip().lower() == "true"


def _expression(element: Element, depth: int) -> Expression:
    if element.tag == "var":
        return Name(element.text)
    if depth > MAX_NESTING:
        raise too_deep(element.where)
    parts, pending = [], element.only(_OPERATORS, _REMARKS)[::-1]
    while pending:  # long chains are saved as pairs within pairs
        part = pending.pop()
        if part.tag == element.tag and part.tag in _CHAINS:
            pending += part.only(_OPERATORS, _REMARKS)[::-1]
        else:
            parts.append(part)
    operands = tuple(_expression(part, depth + 1) for part in parts)
    operator, wanted = _FIXED.get(element.tag, ("", len(operands) or 1))
    if len(operands) != wanted:
        raise element.error(f"<{element.tag}> has {len(operands)} operands", f"Give it {wanted}.")
    if element.tag in _CHAINS:
        return joined(_CHAINS[element.tag], operands)
    if element.tag == "choose1":
        return call("and", Call("at_most_one", operands), joined("or", operands))
    return Call(operator or "at_most_one", operands)
