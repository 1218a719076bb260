"""Short names for nodes, such as `step.loop2`, which edits in other routines do not change.

A statement is counted among those of its class in its routine, and an expression among those in
its statement. An internal procedure is `step/inner`, a second routine of one name is `step#2`, and
a node in a file of the include path starts with its module, as in `physics::heat.loop1`.
"""

import re
from collections import Counter

from psytrans.errors import PsytransError
from psytrans.psyir.declarations import Specification
from psytrans.psyir.node import Node
from psytrans.psyir.scopes import Container, FileContainer, Routine
from psytrans.psyir.statements import Schedule, Statement

_FILE = "<file>"
Unit = Container | Routine


class AddressError(PsytransError):
    """No node has the address."""


def address_of(node: Node) -> str:
    if (unit := unit_address(node)) is not None:
        return unit
    anchor = _anchor(node)
    if anchor is None or not isinstance(node.root, FileContainer):
        return f"<detached {_word(type(node))}>"
    word = _word(type(node))
    number = anchor.cached(("numbers", word), lambda: _numbers(anchor, type(node))).get(node)
    return address_of(anchor) + (f".{word}{number}" if number else "")


def unit_address(node: Node) -> str | None:
    """The address of a node that is a file, or a module or routine in one."""
    root = node.root
    if not isinstance(node, Unit) or not isinstance(root, FileContainer):
        return None
    if node is root:
        return _FILE
    host = node.parent and node.parent.nearest_scope()
    if isinstance(host, Routine):
        outer, inner = unit_address(host), _names(host).get(node)
        return f"{outer}/{inner}" if outer and inner else None
    name = _names(root).get(node)
    if name and root.read_only:
        home = host if isinstance(host, Container) and host.is_module else node
        return f"{home.name.lower()}::{name}"
    return name


def node_at(tree: FileContainer, address: str) -> Node:
    home, _, local = address.lower().rpartition("::")
    unit, *parts = local.split(".")
    node: Node | None = tree
    if home:
        foreign = tree.find_module(home) or next(iter(tree.find_routines(home)), None)
        node = foreign and foreign.root
    for name in unit.split("/") if unit != _FILE else ():
        names = _names(node) if isinstance(node, Unit) else {}
        node = next((inner for inner, its in names.items() if its == name), None)
    for part in parts:
        node = None if node is None else _part(node, part)
    if node is None:
        raise AddressError(f"{tree.conventions.path or tree.name} has no node '{address}'")
    return node


def _part(anchor: Node, part: str) -> Node | None:
    word = part.rstrip("0123456789")
    nodes = anchor.walk(Node, declarations=word == _word(Specification))
    kinds = [kind for kind in set(map(type, nodes)) if _word(kind) == word]
    peers = (node for node in nodes if node is not anchor and type(node) in kinds)
    return next((node for at, node in enumerate(peers, 1) if part == f"{word}{at}"), None)


def _anchor(node: Node) -> Node | None:
    """The node within which this one is counted."""
    is_statement = isinstance(node, Statement | Schedule)
    for outer in node.ancestors():
        if isinstance(outer, Specification) or unit_address(outer):
            return outer
        if isinstance(outer, Statement) and not is_statement:
            return outer
    return None


def _numbers(anchor: Node, kind: type[Node]) -> dict[Node, int]:
    nodes = anchor.walk(kind, declarations=kind is Specification)
    peers = (node for node in nodes if node is not anchor and type(node) is kind)
    return {node: number for number, node in enumerate(peers, 1)}


def _names(scope: Unit) -> dict[Node, str]:
    """The units that are named directly in a file or a routine."""

    def number() -> dict[Node, str]:
        units: list[Unit] = list(scope.routines)
        if isinstance(scope, FileContainer):
            modules = [unit for unit in scope.units if isinstance(unit, Container)]
            units += [*(routine for module in modules for routine in module.routines), *modules]
        seen: Counter[str] = Counter()
        names: dict[Node, str] = {}
        for unit in units:
            name = re.sub(r"[^\w$]", "", unit.name.lower()) or "main"
            seen[name] += 1
            names[unit] = name if seen[name] == 1 else f"{name}#{seen[name]}"
        return names

    return scope.outlined("addresses", number)


def _word(kind: type[Node]) -> str:
    return "_".join(re.findall(r"OpenCL|[A-Z]+(?![a-z])|.[a-z]*", kind.__name__)).lower()
