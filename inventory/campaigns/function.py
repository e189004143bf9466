"""A Python function that is measured in place of a program."""

import dis
import hashlib
import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from inventory.errors import InputError, listing


@dataclass(frozen=True)
class Function:
    """Takes the options as keywords, and returns a number, a dictionary of metrics, or None to be timed."""

    call: Callable[..., Any]

    @property
    def name(self) -> str:
        name = getattr(self._inner, "__name__", type(self._inner).__name__)
        return name if name.isidentifier() else "function"

    @cached_property
    def version(self) -> str:
        """Changes with the function's own text and its constants. What it calls or reads is not seen."""
        text = repr(getattr(getattr(self._inner, "__code__", None), "co_code", self.name))
        with suppress(OSError, TypeError):
            text = inspect.getsource(self._inner)
        text += repr([one for one in self._bound_values() if isinstance(one, str | int | float)])
        return f"{self.name} (sha256 {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]})"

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

    def _bound_values(self) -> Iterator[object]:
        """From `partial`, from defaults, and from the function that made it. A counter of its own is none."""
        if isinstance(self.call, partial):
            yield from (*self.call.args, *self.call.keywords.values())
        if inspect.isfunction(inner := self._inner):
            yield from (*(inner.__defaults__ or ()), *(inner.__kwdefaults__ or {}).values())
            assigned = {one.argval for one in dis.get_instructions(inner) if one.opname == "STORE_DEREF"}
            for name, cell in zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True):
                with suppress(ValueError):  # it has no value yet
                    yield from [cell.cell_contents] * (name not in assigned)

    @property
    def _inner(self) -> Any:
        return self.call.func if isinstance(self.call, partial) else self.call
