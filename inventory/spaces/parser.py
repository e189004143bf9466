"""Parsing a constraint. Its text is never executed."""

import re
from dataclasses import dataclass
from fractions import Fraction

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.spaces.expressions import (
    BASELINE,
    COMPARISONS,
    FUNCTIONS,
    KEYWORDS,
    PLAIN_NAME,
    Call,
    Condition,
    Constant,
    Expression,
    Name,
    call,
    is_logical,
    joined,
)

MAX_NESTING = 100

_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:\d{{1,30}}(?:\.\d{{0,30}})?|\.\d{{1,30}})(?:[eE][-+]?\d\d?)?)(?![\w.])
      | (?P<word>{PLAIN_NAME.pattern})
      | (?P<name>`(?:[^`]|``)+`)
      | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<symbol><=>|=>|==|!=|<=|>=|&&|\|\||\*\*|[-+*/%<>!&|()\[\],])
      | (?P<end>$)
    )""",
    re.VERBOSE,
)
_SPELLINGS = {"!": "not", "&": "and", "&&": "and", "|": "or", "||": "or"}

# How tightly each operator binds.
_NOT, _COMPARE, _SUM, _PRODUCT, _SIGN = 5, 6, 7, 8, 9
_BINDING = {"<=>": 1, "=>": 2, "or": 3, "and": 4, "+": _SUM, "-": _SUM, "**": 10}
_BINDING |= dict.fromkeys([*COMPARISONS, "in", "not"], _COMPARE) | dict.fromkeys("*/%", _PRODUCT)
_CHAINS = {"or": "or", "and": "and", "+": "+", "-": "+", "*": "*", "/": "*"}
_INVERSES = {"-": "neg", "/": "inv"}


@dataclass(frozen=True, slots=True)
class _Token:
    """A word or sign of a constraint, with its column."""

    kind: str
    text: str
    column: int


def parse(text: str, where: str, implies_to_the_right: bool = True, is_limit: bool = False) -> Condition:
    functions = FUNCTIONS | {BASELINE} if is_limit else FUNCTIONS
    parser = _Parser(text, where, ("**", "=>") if implies_to_the_right else ("**",), functions)
    expression = parser.expression(0)
    parser.expect("end", "an operator such as 'and', or the end")
    return Condition(expression, text.strip(), where)


class _Parser:
    """Turns the tokens of one constraint into its syntax tree."""

    def __init__(
        self, text: str, where: str, to_the_right: tuple[str, ...], functions: frozenset[str]
    ) -> None:
        self._functions = functions
        self._text, self._where, self._to_the_right = text, where, to_the_right
        self._position = self._depth = 0
        self._next = self._scan()

    def expression(self, binding: int) -> Expression:
        """The longest expression whose operators bind at least as tightly as `binding`."""
        depth = self._depth
        self._deepen()
        left = self._operand()
        while (strength := _BINDING.get(self._next.kind, -1)) >= binding:
            if self._next.kind in _CHAINS:
                left = self._chain(left, strength)
            elif strength == _COMPARE:
                left = self._comparison(left)
            else:
                operator = self._take().kind
                to_the_right = operator in self._to_the_right
                left = call(operator, left, self.expression(strength if to_the_right else strength + 1))
            self._deepen()
        self._depth = depth
        return left

    def expect(self, kind: str, wanted: str) -> None:
        if self._next.kind != kind:
            raise self._unexpected(self._next, wanted)
        self._take()

    def _chain(self, first: Expression, strength: int) -> Expression:
        operator, operands = _CHAINS[self._next.kind], [first]
        while _CHAINS.get(self._next.kind) == operator:
            inverse = _INVERSES.get(self._take().kind)
            operand = self.expression(strength + 1)
            operands.append(call(inverse, operand) if inverse else operand)
        return Call(operator, tuple(operands))

    def _comparison(self, left: Expression) -> Expression:
        links: list[Expression] = []
        while _BINDING.get(self._next.kind) == _COMPARE:
            token = self._take()
            if is_logical(left) and (links or token.kind not in COMPARISONS):
                raise self._error(
                    token.column, f"'{token.text}' follows a condition", "Join them with 'and'."
                )
            if token.kind not in COMPARISONS:
                links.append(self._membership(left, negated=token.kind == "not"))
                break
            right = self.expression(_SUM)
            links.append(call(token.kind, left, right))
            left = right
        return joined("and", links)

    def _membership(self, left: Expression, negated: bool) -> Expression:
        if negated:
            self.expect("in", "'in'")
        closing = ")" if self._next.kind == "(" else "]"
        self.expect("(" if closing == ")" else "[", "a list such as [1, 2]")
        member = joined("or", [call("==", left, item) for item in self._items(closing)])
        return call("not", member) if negated else member

    def _items(self, closing: str) -> tuple[Expression, ...]:
        items = [self.expression(0)]
        while self._next.kind == ",":
            self._take()
            items.append(self.expression(0))
        self.expect(closing, f"',' or '{closing}'")
        return tuple(items)

    def _operand(self) -> Expression:
        token = self._take()
        match token.kind:
            case "number":
                number = Fraction(token.text)
                return Constant(number.numerator if number.denominator == 1 else number)
            case "true" | "false":
                return Constant(token.kind == "true")
            case "text" | "name":
                inner = token.text[1:-1].replace(token.text[0] * 2, token.text[0])
                return Constant(inner) if token.kind == "text" else Name(inner)
            case "word":
                return self._function(token) if self._next.kind == "(" else Name(token.text)
            case "not":
                return call("not", self.expression(_NOT))
            case "-":
                return call("neg", self.expression(_SIGN))
            case "(":
                inside = self.expression(0)
                self.expect(")", "')'")
                return inside
        raise self._unexpected(token, "an option, a number or a quoted value")

    def _function(self, token: _Token) -> Expression:
        if token.text not in self._functions:
            raise self._error(
                token.column, f"unknown function '{token.text}'", suggest(token.text, self._functions)
            )
        self._take()
        operands = self._items(")")
        if token.text in ("abs", "log2", "log10") and len(operands) > 1:
            raise self._error(token.column, f"'{token.text}' takes one number", "Remove the others.")
        if token.text in ("active", BASELINE) and not (len(operands) == 1 and isinstance(operands[0], Name)):
            why = f"'{token.text}' takes one {'metric' if token.text == BASELINE else 'option'}"
            raise self._error(token.column, why, f"Write {token.text}(name).")
        return Call(token.text, operands)

    def _take(self) -> _Token:
        token, self._next = self._next, self._scan()
        return token

    def _scan(self) -> _Token:
        match = _TOKEN.match(self._text, self._position)
        if match is None:
            rest = self._text[self._position :].lstrip()
            remedy = "Close each quote, and put backticks around an unusual name."
            if rest[0] == "=":
                remedy = "Write '==' to compare, and '=>' for 'implies'."
            elif rest[0].isdigit():
                remedy = "Leave the unit out, as in 560e3. Times are in seconds, and memory is in bytes."
            raise self._error(len(self._text) - len(rest), f"cannot read '{shorten(rest, 20)}'", remedy)
        self._position = match.end()
        group = str(match.lastgroup)
        kind, text = group, match[group]
        if group == "symbol":
            kind = _SPELLINGS.get(text, text)
        elif group == "word" and text.lower() in KEYWORDS:
            kind = text.lower()
        return _Token(kind, text, match.start(group))

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            why = f"nested deeper than the limit of {MAX_NESTING}"
            raise self._error(self._next.column, why, "Split it into several constraints.")

    def _unexpected(self, token: _Token, wanted: str) -> InputError:
        found = "the end" if token.kind == "end" else f"'{token.text}'"
        return self._error(token.column, f"did not expect {found}", f"Write {wanted} there.")

    def _error(self, column: int, why: str, remedy: str) -> InputError:
        return InputError(self._where, f'{why} at character {column + 1} of "{shorten(self._text)}"', remedy)
