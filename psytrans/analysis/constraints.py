"""Forms and conditions in isl's notation, and whether any integers satisfy them."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate, count
from threading import get_ident
from typing import Any

from psytrans.analysis.footprints import Footprint
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.symbolic import Condition

#: How hard isl tries on one question. Its time can grow exponentially with the MINs and MODs.
MAX_OPERATIONS = 300_000


class IslNames:
    """isl's names for the atoms of two accesses. Those that can vary have one for each side."""

    def __init__(self, is_shared: Callable[[Atom], bool]) -> None:
        self.is_shared = is_shared
        self.names: dict[tuple[Atom, int], str] = {}
        self.serial = count()
        #: For each side, what defines the atoms that are operations.
        self.definitions: tuple[list[str], list[str]] = [], []

    def atom(self, atom: Atom, side: int) -> str:
        key = atom, 0 if self.is_shared(atom) else side
        if key not in self.names:
            name = self.names[key] = f"x{next(self.serial)}"
            operands = [self.form(operand, side) for operand in atom.operands]
            if atom.kind in ("max", "min"):
                self.definitions[key[1]].append(f"{name} = {atom.kind}({', '.join(operands)})")
            elif atom.kind in ("floor", "quotient"):
                value, divisor = operands[0], atom.operands[1].constant
                down, up = (f"{name} = {way}(({value})/{divisor})" for way in ("floor", "ceil"))
                towards_zero = f"(({value} >= 0 and {down}) or ({value} < 0 and {up}))"
                self.definitions[key[1]].append(down if atom.kind == "floor" else towards_zero)
        return self.names[key]

    def form(self, form: Form, side: int) -> str:
        terms = [f"{times}*{self.atom(atom, side)}" for atom, times in form.terms.items()]
        return " + ".join([str(form.constant), *terms]).replace("+ -", "- ")

    def condition(self, condition: Condition, side: int) -> str:
        condition = condition.without_extremes()
        if condition.word == ">=":
            return f"{self.form(condition.form, side)} >= 0"
        parts = (self.condition(part, side) for part in condition.parts)
        return "({})".format(f" {condition.word} ".join(parts))

    def domain(self, footprint: Footprint, side: int) -> list[str]:
        return [self.condition(condition, side) for condition in footprint.conditions]

    def forget_second(self) -> None:
        self.names = {key: name for key, name in self.names.items() if key[1] == 0}
        self.definitions[1].clear()

    def of_side(self, side: int) -> list[str]:
        return [name for (_, own), name in self.names.items() if own == side]


@lru_cache(maxsize=64)
def _context(thread: int) -> Any:
    """Each thread has its own, so that one's count of operations is not charged to another."""
    import islpy  # 40 ms to load, and most loops are settled without it.

    context = islpy.Context()
    context.set_max_operations(MAX_OPERATIONS)
    return context


@lru_cache(maxsize=4096)
def is_empty(names: tuple[str, ...], constraints: str, removed: tuple[str, ...] = ()) -> bool:
    """Whether a set, less some others, is certain to have no point."""
    import islpy

    context = _context(get_ident())
    context.reset_operations()
    sets = (
        islpy.Set(f"{{ [{', '.join(names)}] : {text} }}", context=context)
        for text in (constraints, *removed)
    )
    try:
        return any(left.is_empty() for left in accumulate(sets, lambda a, b: a.subtract(b)))
    except islpy.Error:
        return False  # isl gave up at MAX_OPERATIONS.


def all_of(constraints: Iterable[str]) -> str:
    return " and ".join(constraints) or "true"


def is_possible(names: IslNames, constraints: list[str]) -> bool:
    everything = (*constraints, *names.definitions[0], *names.definitions[1])
    return not is_empty(tuple(names.names.values()), all_of(everything))
