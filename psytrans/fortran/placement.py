"""Where statements stand: new ones take the indentation and keyword case of their neighbours."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.fortran.forms import enclosed, first_source
from psytrans.fortran.keywords import ONE_LINE
from psytrans.fortran.spelling import Speller
from psytrans.psyir.source import SourceFile, SourceText

_DEFAULT_STEP = "  "


class Place(NamedTuple):
    """Where one statement is being written."""

    #: The statement, if the user wrote it.
    opener: SourceText | None
    indent: str
    #: How much further new statements in its body are indented.
    step: str
    upper_case: bool

    @property
    def speller(self) -> Speller:
        return Speller(self.upper_case)


class Placer:
    """Chooses places in one file. With `reformat`, the user's indentation counts for nothing."""

    def __init__(self, file: SourceFile, reformat: bool) -> None:
        self.file, self.reformat = file, reformat

    def outermost(self, node: ir.Node) -> Place:
        return Place(None, " " * 6 * self.file.fixed_form, "", is_upper_case(node.origin, False))

    def inside(
        self, nodes: Sequence[ir.Node], block: Place, around: Place | None = None
    ) -> Iterator[tuple[ir.Node, Place]]:
        """Each statement of a block with its place.

        `around` is the place of the #if group or directive that holds them, if one does.
        """
        sources = [first_source(node) for node in nodes]
        indents = [self._own_indent(node, block) for node in nodes]
        indent = around.indent if around else self._first_indent(block)
        indent = next((own for own in indents if own is not None), indent)
        keyed = next((source for source in sources if source and _has_keyword(source)), None)
        upper_case = is_upper_case(keyed, (around or block).upper_case)
        for node, source, own in zip(nodes, sources, indents, strict=True):
            indent = indent if own is None else own
            step = indent[len(block.indent) :] if block.opener else ""
            step = step or block.step or _DEFAULT_STEP
            is_upper = is_upper_case(source or node.closing, upper_case)
            yield node, Place(source, indent, step, is_upper)

    def _first_indent(self, block: Place) -> str:
        """The indentation that a block's body started with, even if all of that is now gone."""
        first = block.opener.successor if block.opener else None
        if first and first.outer is block.opener and self._shows_indent(first):
            if not first.keyword.startswith(("end", "else", "contains", "case")):
                return _moved_with(block, first)
        return block.indent + block.step

    def _shows_indent(self, source: SourceText) -> bool:
        is_fortran = not source.keyword.startswith(("#", "!$"))
        return is_fortran and not source.follows and self._is_usable(source)

    def beside(self, source: SourceText | None, opener: Place) -> Place:
        """The place of an ELSE, CONTAINS or END, which keeps its offset from the opener."""
        if source is None or not self._is_usable(source):
            return opener._replace(opener=source)
        return opener._replace(opener=source, indent=_moved_with(opener, source))

    def _own_indent(self, node: ir.Node, block: Place) -> str | None:
        """The indentation of a statement that is still in the block that it was read in."""
        if (inner := enclosed(node)) is not None:
            indents = (self._own_indent(statement, block) for statement in inner)
            return next((indent for indent in indents if indent is not None), None)
        source = first_source(node)
        if source is None or source.outer is not block.opener or not self._shows_indent(source):
            return None
        if block.opener is None:
            return source.indent if source.file is self.file and node.parent else None
        return None if block.opener.keyword in ONE_LINE else _moved_with(block, source)

    def _is_usable(self, source: SourceText) -> bool:
        return not self.reformat and source.file.has_form_of(self.file)


def _moved_with(opener: Place, source: SourceText) -> str:
    """A statement's indentation, changed as that of its block's opener has been."""
    own = source.indent
    before = opener.opener.indent if opener.opener else opener.indent
    if before == opener.indent:
        return own
    return opener.indent + own[len(before) :]


def _has_keyword(source: SourceText) -> bool:
    return source.keyword[:1].isalpha()


def is_upper_case(source: SourceText | None, otherwise: bool) -> bool:
    """Whether a statement's keyword, or failing that its block's, is in capitals."""
    while source is not None and not _has_keyword(source):
        source = source.outer
    if source is None:
        return otherwise
    code = source.code.partition(":")[2] if source.construct_name else source.code
    return code.lstrip()[:2].isupper()
