"""The statements that psytrans keeps as text, and what it takes each to do."""

from collections.abc import Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.causes import advice_on_opaque
from psytrans.analysis.labels import IO_STATEMENTS
from psytrans.tools.explain.images import is_loop
from psytrans.tools.explain.report import Opaque


def opaque_in(scopes: Sequence[ir.Scope]) -> list[Opaque]:
    found = dict.fromkeys(each for scope in scopes for each in _of_scope(scope))
    return sorted(found, key=lambda each: each.line)


def _of_scope(scope: ir.Scope) -> Iterator[Opaque]:
    """Those that do nothing, such as FORMAT and CONTINUE, are left out."""
    kinds = ir.CodeBlock, ir.Include
    declarations = scope.specification.walk(kinds, stop_type=(ir.Routine, ir.Declaration))
    units = ir.Routine, ir.Container
    statements = [node for part in scope.nodes for node in part.walk(kinds, stop_type=units)]
    for node in (*declarations, *statements):
        if node.origin is None or getattr(node, "was_read", False):
            continue
        kind, is_declaration = getattr(node, "kind", ""), node.is_descendant_of(scope.specification)
        place, in_loop = node.origin.location, any(map(is_loop, node.ancestors()))
        start = getattr(scope, "name", ""), place.path, place.line
        text, advice = node.origin.code.strip(), advice_on_opaque(node)
        if is_declaration or isinstance(scope, ir.Container):
            if not kind:
                yield Opaque(*start, text, "declaration", in_loop, advice)
        elif not kind and not node.is_statement:
            yield Opaque(*start, node.debug_string(), "expression", in_loop, advice)
        elif any(jump.kind == "unknown" for jump in effects_of(node).jumps):
            yield Opaque(*start, text, "anything", in_loop, advice)
        elif kind in IO_STATEMENTS:
            yield Opaque(*start, text, "input-output", in_loop, "")
        elif effects_of(node).jumps:
            yield Opaque(*start, text, "jump", in_loop, "")
        elif effects_of(node).writes:
            yield Opaque(*start, text, "storage", in_loop, "")
