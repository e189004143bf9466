"""SPL Conqueror's way of writing constraints, numbers and step functions."""

import re
from collections.abc import Iterable, Sequence

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.markup import Element
from perfcamp.inventory.quantities import read_number
from perfcamp.inventory.spaces.checking import check
from perfcamp.inventory.spaces.evaluation import UNDEFINED, Evaluation
from perfcamp.inventory.spaces.expressions import Call, Expression, Name, call, names, unparse
from perfcamp.inventory.spaces.options import NumberRange, Option, exact, plain
from perfcamp.inventory.spaces.parser import parse

MAX_COMPUTED_VALUES = 10_000

_LOGIC = {"-": "!", "implies": "=>", "iff": "<=>", "¬": "!", "∧": "&", "∨": "|"}  # noqa: RUF001
_ARITHMETIC = {"=": "==", "^": "**", "[": "(", "]": ")", ",": "."}


class ConstraintTranslator:
    """Translates SPL Conqueror's constraints into perfcamp's.

    Their names are never quoted, so unusual ones are found by looking for those declared.
    """

    def __init__(self, declared: Iterable[str]) -> None:
        unusual = sorted((name for name in declared if unparse(Name(name)) != name), key=len, reverse=True)
        known = "|".join(map(re.escape, unusual)) or "(?!)"
        self._token = re.compile(rf"(?P<name>(?:{known})(?!\w))|<=>|=>|[<>!=]=|\w+|.")

    def logic(self, element: Element) -> Expression:
        return self._translate(element.text, element.where, _LOGIC)

    def arithmetic(self, text: str, where: str) -> Expression:
        return self._translate(text, where, _ARITHMETIC)

    def _translate(self, text: str, where: str, spellings: dict[str, str]) -> Expression:
        def spell(token: re.Match[str]) -> str:
            return unparse(Name(token[0])) if token["name"] else spellings.get(token[0], token[0])

        return parse(self._token.sub(spell, text), where).expression


def number(text: str, element: Element) -> int | float:
    found = read_number(text.strip().replace(",", "."))
    if re.fullmatch(r"\s*[1-9]\d{0,2},\d{3}\s*", text):
        raise element.error(
            f"'{text.strip()}' could be a decimal or thousands", "Use a decimal point, or no comma."
        )
    if found is None:
        raise element.error(f"'{shorten(text, 40)}' is not a number", "Write a number such as 4 or 0.5.")
    return plain(exact(found))


def numeric_values(name: str, element: Element) -> Sequence[int | float]:
    """From <values>, or from <minValue> to <maxValue> by the <stepFunction>."""
    if listed := element.field("values"):
        texts = re.split(r";|,?\s+" if re.search(r"[;\s]", listed) else ",", listed)
        return tuple(sorted({number(text, next(element.all("values"))) for text in texts if text.strip()}))
    bounds = [next(element.all(tag), None) for tag in ("minValue", "maxValue")]
    if not (bounds[0] and bounds[1]):
        raise element.error(f"'{name}' has no values", "Give it <minValue> and <maxValue>, or <values>.")
    low, high = number(bounds[0].text, bounds[0]), number(bounds[1].text, bounds[1])
    if low > high:
        raise bounds[0].error(f"minValue {low} is above maxValue {high}", "Swap them.")
    if low == high:
        return (low,)
    function = next((child for child in element.all("stepFunction") if child.text), element)
    return _stepped(name, low, high, function)


def _stepped(name: str, low: int | float, high: int | float, element: Element) -> Sequence[int | float]:
    text = element.text if element.tag == "stepFunction" else "n + 1"
    function = ConstraintTranslator([name]).arithmetic(text, element.where)
    options = {alias: Option(alias, "number", (low,)) for alias in (name, "n")}
    check(parse(unparse(call("==", function, function)), element.where), options)
    remedy = f"Write a function that rises from {low} to {high}, such as {name} + 1 or {name} * 2."

    def after(value: int | float) -> int | float:
        try:
            result = Evaluation(options, dict.fromkeys(options, value)).value(function)
            following = plain(result if result.denominator == 1 else exact(float(f"{float(result):.12g}")))
        except UNDEFINED:
            raise element.error(f'the step function "{text}" has no result at {value}', remedy) from None
        if following <= value:
            raise element.error(
                f'the step function "{text}" never ends: {value} leads to {following}', remedy
            )
        return following

    values = [low]
    terms = function.operands if isinstance(function, Call) and function.operator == "+" else ()
    if [type(term) for term in terms if names(term)] == [Name]:  # even steps, which need no listing
        steps = NumberRange.between(low, high, plain(exact(after(low)) - exact(low)))
        if not steps.is_too_fine:
            return steps
    while (value := after(values[-1])) <= high:
        values.append(value)
        if len(values) > MAX_COMPUTED_VALUES:
            raise element.error(
                f'the step function "{text}" gives more than {MAX_COMPUTED_VALUES:,} values', remedy
            )
    return tuple(values)
