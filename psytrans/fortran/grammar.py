"""fparser, applied to one level of brackets at a time.

Operands are masked before fparser sees them: `a(i+1) = 2*b` goes in as `x0 = x1 * x2`. It then
cannot backtrack into nested expressions or alter a literal, and because few statements differ
in shape, most answers come from a cache.
"""

import re
import sys
from functools import cache, lru_cache
from importlib.util import find_spec, module_from_spec
from threading import Lock
from typing import Any

from psytrans.fortran.tokens import UnparsableError

_MASK = re.compile(r"\bx(\d+)\b", re.I)
#: Setting fparser up rewrites its classes, which another thread must not be using.
_FPARSER = Lock()


class Masks(list[Any]):
    """The pieces of a statement that are hidden from fparser."""

    def hide(self, piece: Any) -> str:
        self.append(piece)
        return f"x{len(self) - 1}"

    def inside(self, tree: Any) -> Any:
        """The first piece that a part of fparser's tree holds; None if it holds none."""
        position = _first_mask(tree)
        return None if position is None else self[position]


def _first_mask(tree: Any) -> int | None:
    if tree is None:
        return None
    if "first_mask" not in vars(tree):
        found = _MASK.search(str(tree))
        tree.first_mask = int(found[1]) if found else None
    position: int | None = tree.first_mask
    return position


def _defer_package(name: str) -> None:
    """Let a package's modules be imported, and run its `__init__` only if that is asked for a name.

    fparser's looks up its own version among the installed packages: a tenth of a short run.
    """
    spec = None if name in sys.modules else find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def finish(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = finish


@cache
def _fparser() -> tuple[Any, Any, type[Exception]]:
    # It takes 30 ms to load, and a file that a script leaves alone may never need it.
    _defer_package("fparser")
    from fparser.two import Fortran2003, Fortran2008, parser, utils

    parser.ParserFactory().create(std="f2008")
    return Fortran2008, Fortran2003, utils.FparserException


@lru_cache(maxsize=8192)
def _match(rule: str, shape: str) -> Any:
    with _FPARSER:
        newer, older, failure = _fparser()
    try:
        return (getattr(newer, rule, None) or getattr(older, rule))(shape)
    except (failure, AssertionError, IndexError, ValueError):  # It asserts on some bad input.
        return None


def parse(rule: str, shape: str) -> Any:
    """fparser's tree for masked text. The tree is shared, so it must not be changed."""
    tree = _match(rule, shape)
    if tree is None:
        raise UnparsableError
    return tree


def rule_of(tree: Any) -> str:
    return type(tree).__name__


def listed(tree: Any) -> tuple[Any, ...]:
    """The items of one of fparser's lists, which is None if it is empty."""
    if tree is None:
        return ()
    return tuple(tree.items) if rule_of(tree).endswith("_List") else (tree,)
