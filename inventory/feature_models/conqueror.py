"""SPL Conqueror's variability models: <vm>."""

from dataclasses import replace

from perfcamp.inventory.errors import suggest
from perfcamp.inventory.feature_models.builder import FeatureTreeBuilder, feature
from perfcamp.inventory.feature_models.conqueror_text import ConstraintTranslator, number, numeric_values
from perfcamp.inventory.markup import Element
from perfcamp.inventory.spaces.expressions import Name, call, joined, names
from perfcamp.inventory.spaces.options import Option

_SECTIONS = (
    "binaryOptions",
    "numericOptions",
    "booleanConstraints",
    "nonBooleanConstraints",
    "mixedConstraints",
)
_FIELDS = (
    *("name", "outputString", "prefix", "postfix", "parent", "impliedOptions", "excludedOptions"),
    *("optional", "defaultValue", "minValue", "maxValue", "stepFunction", "values"),
)
_UNUSED_FIELDS = ("children", "deselectedFlag", "description")


def read(root: Element) -> FeatureTreeBuilder:
    for section in root.only(_SECTIONS):
        for element in section.only(["configurationOption" if "Options" in section.tag else "constraint"]):
            if element.tag == "configurationOption":
                element.only(_FIELDS, _UNUSED_FIELDS)
    builder = FeatureTreeBuilder()
    binary = list(root.all("binaryOptions", "*"))
    _add_binary_options(builder, binary)
    for element in root.all("numericOptions", "*"):
        _add_numeric_option(builder, element)
    translator = ConstraintTranslator(builder.options)
    for element in root.all("booleanConstraints", "*"):
        if element.text:
            builder.constrain(translator.logic(element), element.where)
    for element in (*root.all("nonBooleanConstraints", "*"), *root.all("mixedConstraints", "*")):
        if element.text:
            _add_mixed_constraint(builder, translator, element)
    return builder


def _parent(element: Element, has_root: bool) -> str | None:
    parent = element.field("parent")
    return parent if parent and (has_root or parent != "root") else None


def _setting(element: Element, text: str, what: str, allowed: tuple[str, ...]) -> str:
    """One of `allowed`, of which the first is the default."""
    if text and text.lower() not in allowed:
        raise element.error(f"{what} cannot be '{text}'", suggest(text, allowed))
    return text.lower() or allowed[0]


def _is_optional(element: Element) -> bool:
    return _setting(element, element.field("optional"), "<optional>", ("false", "true")) == "true"


def _related(element: Element, tag: str) -> list[tuple[list[str], str]]:
    """Each entry of a list of options: its names, which `|` separates, and its place."""
    entries = [entry for entry in (*element.all(tag), *element.all(tag, "*")) if entry.text]
    return [([name.strip() for name in entry.text.split("|")], entry.where) for entry in entries]


def _add_binary_options(builder: FeatureTreeBuilder, elements: list[Element]) -> None:
    has_root = any(element.field("name") == "root" for element in elements)
    mandatory = {
        element.field("name"): _parent(element, has_root) for element in elements if not _is_optional(element)
    }
    # Mandatory siblings that exclude each other are an alternative group.
    alternatives: dict[str, set[str]] = {name: {name} for name in mandatory}
    exclusions: dict[tuple[str, ...], str] = {}
    for element in elements:
        name = element.field("name")
        for others, where in _related(element, "excludedOptions"):
            for other in others:
                exclusions.setdefault(tuple(sorted((name, other))), where)
                if name in mandatory and other in mandatory and mandatory[name] == mandatory[other]:
                    alternatives[name].add(other)
                    alternatives[other].add(name)
    for element in elements:
        name, parent = element.field("name"), _parent(element, has_root)
        role = "optional"
        if name in mandatory:
            role = "alternative" if len(alternatives[name]) > 1 else "mandatory"
        output = element.field("outputString") or name
        writes = "" if output == "noOutput" else element.field("prefix") + output + element.field("postfix")
        default = {"selected": True, "deselected": False}.get(element.field("defaultValue").lower())
        builder.add(replace(feature(name, parent, role, writes), default=default), element.where)
        if role == "alternative":
            builder.group(parent, sorted(alternatives[name]), 1, len(alternatives[name]), element.where)
        for others, where in _related(element, "impliedOptions"):
            builder.constrain(call("=>", Name(name), joined("or", [Name(other) for other in others])), where)
    for pair, where in exclusions.items():
        builder.constrain(call("not", call("and", *map(Name, pair))), where)


def _add_numeric_option(builder: FeatureTreeBuilder, element: Element) -> None:
    name, parent = element.field("name"), _parent(element, "root" in builder.options)
    if _related(element, "impliedOptions") or _related(element, "excludedOptions"):
        raise element.error(
            f"the number '{name}' implies or excludes options", "Say that in <mixedConstraints>."
        )
    if _is_optional(element):
        builder.add(feature(f"{name}_on", parent, writes=""), element.where)
        parent = f"{name}_on"
    output = element.field("outputString")
    prefix = element.field("prefix") + ("" if output == name else output)
    option = Option(
        name, "number", numeric_values(name, element), prefix=prefix, suffix=element.field("postfix")
    )
    default = number(text, element) if (text := element.field("defaultValue")) else None
    default = None if option.position(default) is None else default
    builder.add(replace(option, parent=parent, default=default, silent=output == "noOutput"), element.where)


def _add_mixed_constraint(
    builder: FeatureTreeBuilder, translator: ConstraintTranslator, element: Element
) -> None:
    expression = translator.arithmetic(element.text, element.where)
    if _setting(element, element.attributes.get("exprKind", ""), "exprKind", ("pos", "neg")) == "neg":
        expression = call("not", expression)
    mentioned = filter(None, map(builder.options.get, names(expression)))
    switches = [Name(option.name) for option in mentioned if option.kind == "switch"]
    if switches and _setting(element, element.attributes.get("req", ""), "req", ("all", "none")) == "all":
        expression = call("=>", joined("and", switches), expression)
    builder.constrain(expression, element.where)
