"""Declarations that are compiled under some settings only."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from psytrans.psyir.constructs import Branch, ConditionalGroup
from psytrans.psyir.declarations import TYPE_WORDS, Entity, Import, Interface, Specification
from psytrans.psyir.node import Node

#: The #if branches around a node, outermost first. A pinned statement, such as a `!$` line, is
#: a branch to itself.
Guards = tuple[Node, ...]
_WITHOUT_BEARING = TYPE_WORDS | {"public", "private"}


def guards_of(node: Node) -> Guards:
    """What a node of a specification part, or a contained routine, needs in order to be there."""
    guards = []
    for outer in node.ancestors(include_self=True):
        if isinstance(outer, Specification) or (outer is not node and outer.is_scope):
            break
        is_pinned = outer.source and outer.source.is_pinned and outer.source.keyword[:1] != "#"
        if isinstance(outer, Branch) or is_pinned:
            guards.append(outer)
    return tuple(reversed(guards))


def is_always_there(nodes: Iterable[Node]) -> bool:
    """Whether one of the nodes is compiled under every setting."""
    return _cover([guards_of(node) for node in nodes])


def _cover(paths: list[Guards]) -> bool:
    if not all(paths):
        return True
    groups = {path[0].parent for path in paths}
    return any(
        all(
            _is_refused(branch) or _cover([path[1:] for path in paths if path[0] is branch])
            for branch in group.branches
        )
        for group in groups
        if isinstance(group, ConditionalGroup) and group.is_exhaustive
    )


def _is_refused(branch: Branch) -> bool:
    lines = (node.source.code for node in branch.nodes if node.source)
    return any(line.lstrip("# \t").startswith("error") and line[0] == "#" for line in lines)


def branches_disagree(declarations: list[Node]) -> bool:
    """Whether a symbol's attributes, bounds or value depend on the setting. Its type may."""
    facts: dict[Guards, set[Hashable]] = defaultdict(set)
    for node in declarations:
        facts[guards_of(node)] |= _facts(node)
    is_also_plain = facts.pop((), None) is not None
    versions = {frozenset(own) for own in facts.values()}
    if is_also_plain and facts and not _cover(list(facts)):
        versions.add(frozenset())
    return len(versions) > 1


def _facts(node: Node) -> set[Hashable]:
    if isinstance(node, Entity):
        clauses = [clause for clause in node.clauses if clause.word not in _WITHOUT_BEARING]
        return {clause.canonical(lambda symbol: symbol.name.lower()) for clause in clauses}
    if isinstance(node, Import):
        return {"imported"}
    # Each version of a routine, and each part of a generic, is looked at where it is called.
    return set() if node.is_routine or isinstance(node, Interface) else {node}
