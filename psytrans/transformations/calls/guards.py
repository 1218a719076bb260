"""The #if conditions under which code is compiled."""

from collections.abc import Iterable
from typing import cast

from psytrans import psyir as ir

#: One branch of a group: the group's directives, up to and including the branch's own.
Condition = tuple[str, ...]
#: Conditions that all hold, outermost first.
Guard = tuple[Condition, ...]


def guard_of(node: ir.Node, within: ir.Node | None = None) -> Guard:
    """The conditions around a node, as far up as `within`."""
    conditions = []
    for outer in node.ancestors():
        if outer is within:
            break
        if isinstance(outer, ir.Branch):
            branches = cast(ir.ConditionalGroup, outer.parent).branches[: outer.position + 1]
            conditions.append(tuple(" ".join(branch.directive.split()) for branch in branches))
    return tuple(reversed(conditions))


def guarded(node: ir.Node, guard: Guard) -> ir.Node:
    """An orphan statement, inside new #if groups."""
    for *earlier, own in reversed(guard):
        empty = [ir.Branch(directive=directive) for directive in earlier]
        node = ir.ConditionalGroup([*empty, ir.Branch([node], directive=own)])
    return node


def one_holds(guards: Iterable[Guard], given: Iterable[Condition] = ()) -> bool:
    """Whether, wherever the `given` conditions hold, so does at least one of the guards."""
    known = set(given)
    rest = [tuple(c for c in guard if c not in known) for guard in guards]
    if () in rest:
        return True
    exhaustive = {guard[0] for guard in rest if guard[0][-1].lstrip("# ").startswith("else")}
    for last in exhaustive:
        branches = [last[:count] for count in range(1, len(last) + 1)]
        inside = ([guard for guard in rest if guard[0] == branch] for branch in branches)
        if all(one_holds(each, [branch]) for each, branch in zip(inside, branches, strict=True)):
            return True
    return False
