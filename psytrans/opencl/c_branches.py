"""Branches in a vector loop, spelt so that LLVM turns them into masks.

LLVM merges arms that look alike into one load or store with a choice of address. That is a gather
or a scatter at best, and often leaves the loop scalar. Arms that stay apart become masked loads and
stores, so the first arm is made to differ in ways that change no value.

LLVM also shares an address between an arm and later code, in a form that it cannot then follow.
So addresses are taken before any branch.

A masked load that no lane wants can still wait for memory, and the processor does not fetch ahead
for it. So the rows that are loaded only under conditions are asked for before the loop.
"""

from dataclasses import dataclass, field, replace

from psytrans.analysis.arithmetic import LONG
from psytrans.lowering import code
from psytrans.lowering.algebra import walk
from psytrans.psyir import Operator

#: Its value is 1, which the compiler cannot tell. Lowering makes no name with a capital.
ONE = code.Scalar(LONG, "One")

#: Only a compiler for a real processor knows the built-in. No address makes it fail.
FETCH_ROW = """static inline __attribute__((always_inline))
void Fetch(global const void *row, long bytes)
{
#if defined(__x86_64__) || defined(__aarch64__)
  for (long at = 0; at < bytes; at += 64) __builtin_prefetch((const void *)((long)row + at));
#endif
}
"""


@dataclass
class VectorLoop:
    """The vector loop that is being printed."""

    #: The C variable that counts its trips.
    count: str
    #: The C variables that point to elements.
    pointers: dict[code.Element, str] = field(default_factory=dict)


def declare_one(count: str) -> str:
    """`count` is a loop's trip count, so it is positive wherever ONE is used."""
    return f"long {ONE.name} = 1 + ({count} >> 62);"


def store_fence(count: str) -> str:
    """A truth that makes no instruction, and that no store is moved past."""
    return f"__builtin_assume({count} < 1L << 62);"


def distinct_value(first: code.Expr, second: code.Expr) -> code.Expr:
    """The first of two alternatives, such that its loads are not merged with the second's."""
    if first.type.is_complex or not (_loads(first) and _loads(second)):
        return first
    return code.Operation(first.type, Operator.MUL, (first, code.Convert(first.type, ONE)))


def distinct_arm(branch: code.If) -> code.Body:
    others = {s.target: s.value for s in walk(branch.otherwise) if isinstance(s, code.Set)}
    return tuple(
        replace(s, value=distinct_value(s.value, others[s.target]))
        if isinstance(s, code.Set) and s.target in others
        else s
        for s in branch.body
    )


def stores_differ(branch: code.If) -> bool:
    first, second = _stores(branch.body), _stores(branch.otherwise)
    return bool(first and second) and first != second


def early_elements(body: code.Body) -> list[code.Element]:
    """The elements whose addresses a trip can take at its start, if it has any branch."""
    parts = list(walk(body))
    if not any(map(_is_branch, parts)):
        return []
    changed = {part.target for part in parts if isinstance(part, code.Set | code.Address)}
    changed |= {part.counter for part in parts if isinstance(part, code.For)}

    def is_plain(part: code.Expr) -> bool:
        if isinstance(part, code.Operation):
            return part.operator in (Operator.ADD, Operator.SUB, Operator.MUL)
        if isinstance(part, code.Scalar):
            return part not in changed and not part.is_reference
        return isinstance(part, code.Constant | code.Convert)

    elements = dict.fromkeys(part for part in parts if isinstance(part, code.Element))
    return [element for element in elements if all(map(is_plain, walk(element.offset)))]


def masked_rows(loop: code.For) -> list[code.Element]:
    """An element of each row of global memory that a loop loads only under a condition."""
    unmasked = [s.condition if isinstance(s, code.If) else s for s in loop.body]
    read = [part.value for part in walk(loop.body) if isinstance(part, code.Set)]
    read += [part.condition for part in walk(loop.body) if isinstance(part, code.If)]
    loads = {part for part in walk(tuple(read)) if isinstance(part, code.Element)}
    rows = {
        _row(element, loop.counter): element
        for element in early_elements(loop.body)
        if element in loads and element.array.space == "global"
    }
    plain = {_row(p, loop.counter) for p in walk(tuple(unmasked)) if isinstance(p, code.Element)}
    return [element for row, element in rows.items() if row and row not in plain]


def _row(element: code.Element, counter: code.Expr) -> tuple[object, ...]:
    """What tells a row from others, if the counter steps along one: the rest of the offset."""
    terms = _terms(element.offset)
    rest = [term for term in terms if term != counter and not isinstance(term, code.Constant)]
    return (element.array, *rest) if counter in terms and counter not in walk(tuple(rest)) else ()


def _terms(offset: code.Expr) -> list[code.Expr]:
    if isinstance(offset, code.Convert):
        return _terms(offset.operand)
    if isinstance(offset, code.Operation) and len(offset.operands) == 2:
        first, second = offset.operands
        if offset.operator is Operator.ADD:
            return _terms(first) + _terms(second)
        if offset.operator is Operator.SUB and isinstance(second, code.Constant):
            return _terms(first)
    return [offset]


def _is_branch(part: object) -> bool:
    if isinstance(part, code.Operation):
        return part.operator in (Operator.AND, Operator.OR)
    return isinstance(part, code.If | code.Select)


def _loads(value: code.Expr) -> bool:
    return any(isinstance(part, code.Element) for part in walk(value))


def _stores(body: code.Body) -> list[code.Element]:
    targets = [part.target for part in walk(body) if isinstance(part, code.Set)]
    return [target for target in targets if isinstance(target, code.Element)]
