"""What every reader does: give nodes their text, which is parsed only when something asks."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from psytrans.fortran.keywords import after_keyword
from psytrans.fortran.names import Names
from psytrans.fortran.parts import included_name, included_parts
from psytrans.fortran.read_opaque import fill_opaque
from psytrans.fortran.structure import Block, Part, searchable
from psytrans.psyir import (
    Branch,
    CodeBlock,
    ConditionalGroup,
    Include,
    Node,
    OpaqueConstruct,
    Schedule,
)
from psytrans.psyir.source import SourceText

N = TypeVar("N", bound=Node)
Read = Callable[[list[Part]], list[Node]]
_NO_NAMES = {"format", "continue", "contains", "sequence", "enum"}
_NO_NAMES |= {"#", "#text", "#include", "include"}
#: These keep their kind even if macros or #if lines are part of them.
_NEVER_EXECUTED = ("#", "format", "data", "equivalence", "namelist")


class Unparsed(NamedTuple):
    """A statement or block, and the function that fills a node from it."""

    part: Part
    expand: Callable[[Any], object]

    def mentions(self, name: str) -> bool:
        part = self.part
        return name in (part.code if isinstance(part, Block) else searchable(part))


def owning(node: N, part: Part) -> N:
    """Make a node the owner of a statement's text, or of a block's first and last statements."""
    source = part.opener if isinstance(part, Block) else part
    if source is not None:
        node.preset(source=source, label=source.label)
        if source.construct_name:
            node.preset(construct_name=source.construct_name)
    if isinstance(part, Block) and part.closing:
        node.preset(closing=part.closing, end_label=part.closing.label)
    return node


def deferred(node: N, part: Part, expand: Callable[[N], object]) -> N:
    return owning(node, part).defer(Unparsed(part, expand))


def included(line: SourceText, context: str, read: Read) -> Include:
    """An include line, holding what `read` makes of its file if that was found."""
    parts = included_parts(line, context)
    nodes = [node.preset(read_only=True) for node in read(parts or [])]
    include = Include(nodes, path=included_name(line), was_read=parts is not None)
    return owning(include, line)


def opaque_statement(statement: SourceText, names: Names) -> CodeBlock:
    """A statement that is kept as text."""
    code, keyword = statement.code, statement.keyword
    start = len(code) - (0 if keyword in _NO_NAMES else len(after_keyword(statement)))
    is_understood = keyword in _NEVER_EXECUTED or not (statement.is_pinned or statement.macros)
    block = CodeBlock(kind=keyword if is_understood else "")
    return deferred(block, statement, lambda block: fill_opaque(block, code, start, names))


def conditional_group(block: Block, read: Read) -> Node:
    """An #if group, with each branch's contents read by `read`."""
    branches = []
    for section in block.sections:
        assert section.opener is not None
        branch = Branch(read(section.items), directive=section.opener.code)
        branches.append(branch.preset(source=section.opener))
    return ConditionalGroup(branches).preset(closing=block.closing)


def opaque_construct(block: Block, names: Names, read: Read) -> Node:
    """A block whose own statements are kept as text, with its bodies read by `read`."""
    children: list[Node] = []
    for section in block.sections:
        assert section.opener is not None
        # The kind of a header tells the construct, even if macros hide the rest of it.
        header = opaque_statement(section.opener, names).preset(kind=section.opener.keyword)
        children += [header, Schedule(read(section.items))]
    return owning(OpaqueConstruct(children), block).preset(source=None, label=None)
