"""A Python function that is measured in place of a program."""

import hashlib
import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.system_interface import DIGEST, Fingerprint, System


@dataclass(frozen=True)
class Function(System):
    """Takes the options as keywords, and returns a number, a dictionary of metrics, or None to be timed."""

    is_told, names_its_metrics = False, True

    call: Callable[..., Any]

    @property
    def name(self) -> str:
        name = getattr(self._inner, "__name__", type(self._inner).__name__)
        return name if name.isidentifier() else "function"

    @property
    def code_digest(self) -> str:
        """Covers the function's code and plain default arguments, but not its data or what it calls."""
        inner = inspect.unwrap(self._inner)
        code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", self.name)
        defaults: list[object] = []
        with suppress(ValueError):  # a built-in function may have no signature
            defaults = [parameter.default for parameter in inspect.signature(self.call).parameters.values()]
        plain = [value for value in defaults if isinstance(value, str | int | float)]
        return hashlib.sha256(
            repr([_essence(code, inner.__doc__), plain]).encode(errors="replace")
        ).hexdigest()

    def described(self, space: Space) -> Fingerprint:
        return {("function", "", ""): DIGEST + self.code_digest}

    def check_takes(self, options: Collection[str]) -> None:
        try:
            inspect.signature(self.call).bind(**dict.fromkeys(options))
        except TypeError as error:
            remedy = (
                "Give the function a parameter for each option, or **options. The options are "
                f"{listing(options, 40)}."
            )
            raise InputError("measure", f"cannot be called with the options: {error}", remedy) from None
        except ValueError:  # a built-in function may have no signature
            pass

    @property
    def _inner(self) -> Any:
        return self.call.func if isinstance(self.call, partial) else self.call


def _essence(constant: object, docstring: str | None) -> object:
    """The constant without addresses, line numbers and set order, which differ between two processes."""
    if isinstance(constant, CodeType):
        return (
            constant.co_code,
            constant.co_names,
            [_essence(inner, docstring) for inner in constant.co_consts],
        )
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    return None if constant is docstring else constant
