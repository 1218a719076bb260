"""Names that exist only inside one statement or construct, such as the index of a FORALL."""

from collections.abc import Iterator

from psytrans import psyir as ir


def counters_of(host: ir.Scope) -> frozenset[ir.Symbol]:
    """The undeclared names that a host uses only so, and that its routines therefore do not see.

    This parses all of the host's own statements, which enters every implicit name in its table.
    """
    if "counters" not in vars(host):
        bound: set[ir.Symbol] = set()
        free = {*host.symbol_table.argument_list, getattr(host, "return_symbol", None)}
        statements = host.nodes if isinstance(host, ir.Routine) else ()
        stack = [(node, frozenset[ir.Symbol]()) for node in (*host.specification, *statements)]
        while stack:
            node, local = stack.pop()
            parts, local = node.parts(True), local.union(_binds(node))
            for symbol in node.symbols():
                (bound if symbol in local else free).add(symbol)
            stack += [(part, local) for part in parts]
        host.preset(counters=frozenset(bound - free))
    counters: frozenset[ir.Symbol] = vars(host)["counters"]
    return counters


def _binds(node: ir.Node) -> Iterator[ir.Symbol]:
    match node:
        case ir.ImpliedDo() | ir.ConcurrentLoop():
            yield node.variable
        case ir.Forall():
            yield from (index.variable for index in node.indices)
        case ir.StatementFunction():
            yield from node.dummies
        case ir.CodeBlock(kind="data"):
            pairs = zip(node.references, node.pieces[1:], strict=True)
            yield from (name.symbol for name, after in pairs if after.lstrip().startswith("="))
