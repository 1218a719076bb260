"""PSyIR to Fortran. Each statement keeps its own text for as long as that text is true."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psytrans import psyir as ir
from psytrans.errors import GenerationError, InternalError
from psytrans.fortran import forms, inert
from psytrans.fortran.deferral import Unparsed
from psytrans.fortran.directive_text import wrap_directive
from psytrans.fortran.keywords import ONE_LINE, UNITS, after_keyword
from psytrans.fortran.line_map import MappedText, Tracer
from psytrans.fortran.page import Page
from psytrans.fortran.placement import Place, Placer
from psytrans.fortran.spelling import is_respelt
from psytrans.fortran.structure import Block, do_label
from psytrans.psyir.source import SourceFile, SourceText

#: For a directive node, the text of its line and of its closing line, each without the `!$`.
DirectiveLines = Callable[[Any], tuple[str, str | None]]


def _no_directives(node: ir.Node) -> tuple[str, str | None]:
    raise InternalError(f"nothing gave the writer the text of a {type(node).__name__}")


class Writer:
    """Writes one tree, in the form and with the line ends of `file`."""

    def __init__(
        self,
        file: SourceFile,
        reformat: bool = False,
        wrap_long_lines: bool = False,
        directive_lines: DirectiveLines = _no_directives,
    ) -> None:
        self.page, self.placer = Page(file, reformat, wrap_long_lines), Placer(file, reformat)
        self.directive_lines = directive_lines
        #: The labels written so far in the current routine.
        self.labels: set[int] = set()

    def write(self, node: ir.Node) -> str:
        place = self.placer.outermost(node)
        if isinstance(node, ir.DataNode) and not (
            isinstance(node, ir.Statement) and node.is_statement
        ):
            return place.speller.expression(node)
        self.page.scope = node.nearest_scope()
        if isinstance(node, ir.FileContainer):
            return inert.reveal(self._file(node))
        self.page.is_for_display = True
        is_list = isinstance(node, ir.Schedule) and not isinstance(node, ir.Routine)
        self._block(node.nodes if is_list else [node], place)
        self.page.end_line()
        return inert.without_inert(self.page.take(keep_comments=False))

    def write_mapped(self, file: ir.FileContainer) -> MappedText:
        """What `write` gives, with the origin of each line."""
        tracer = self.page.tracer = Tracer()
        self.page.scope = file
        text = self._file(file)
        return MappedText(inert.reveal(text), tracer.finished(text))

    def _file(self, file: ir.FileContainer) -> str:
        self._block(file.nodes, self.placer.outermost(file))
        self.page.verbatim(file.tail)
        return self.page.take()

    def _block(self, nodes: Sequence[ir.Node], block: Place, around: Place | None = None) -> None:
        outer = self.page.subject
        for node, place in self.placer.inside(nodes, block, around):
            self.page.subject = node
            if isinstance(node, ir.Statement) and node.preceding_comment:
                self._lead(node, place)
                self.page.comment(node.preceding_comment, place.indent)
            match node:
                case _ if node.is_directive:
                    self._directive(node, block, place)
                case ir.ConditionalGroup():
                    self._conditional_group(node, block, place)
                case ir.Routine() | ir.Container():
                    self._unit(node, place)
                case ir.Statement() if forms.is_one_statement(node) and not isinstance(
                    node, ir.TypeDefinition
                ):
                    if not node.is_in_parent_text:
                        self._put(node, place)
                case ir.Construct() if chain := forms.one_line_chain(node):
                    self._one_line(chain, place)
                case ir.Loop() | ir.WhileLoop():
                    self._loop(node, place)
                case ir.Choice():
                    self._choice(node, place)
                case ir.OpaqueConstruct():
                    self._opaque_construct(node, place)
                case ir.Construct() | ir.TypeDefinition():
                    self._construct(node, place)
        self.page.subject = outer

    # Single statements

    def _lead(self, node: ir.Node, place: Place) -> None:
        """Write the comments that come before a node, so that new lines can follow them."""
        while inner := node.is_directive and forms.enclosed(node):
            node = inner[0]
        source = forms.first_source(node)
        if source and not source.directives and not isinstance(node, ir.Routine | ir.Container):
            self.page.lead(source, place.indent)

    def _put(
        self,
        node: ir.Statement,
        place: Place,
        spell: Callable[[], str] | None = None,
        stale: bool = False,
    ) -> None:
        """Write a node's own statement. `stale` says that its text is outdated though unedited."""
        source, code = node.source, None
        if source is None or stale or self._is_outdated(node, source):
            code = spell() if spell else place.speller.statement(node)
            if isinstance(node, ir.Construct) and node.construct_name:
                code = f"{node.construct_name}: {code}"
        if source is not None and source.keyword in ONE_LINE:
            self.page.one_line([source], None, code, place.indent, node.label)
        else:
            self.page.statement(source, code, place.indent, node.label)
        self._finish([node])

    def _is_outdated(self, node: ir.Node, source: SourceText) -> bool:
        return node.edited or not self.page.keeps(source) or is_respelt(node)

    def _finish(self, nodes: Sequence[ir.Statement]) -> None:
        for node in nodes:
            if node.label:
                self.labels.add(node.label)
            if node.inline_comment:
                self.page.inline_comment(node.inline_comment)

    def _is_taken(self, label: int, source: SourceText | None) -> bool:
        """Whether a copied or moved construct would repeat a label of this routine."""
        if label not in self.labels:
            return False
        if source is None or self.page.has_written(source):
            return True
        while source and source.keyword not in (*UNITS, "module procedure"):
            source = source.outer
        routine = self.page.scope and self.page.scope.ancestor(ir.Routine, include_self=True)
        return routine is None or source is not routine.source

    def _divide(self, source: SourceText | None, word: str, place: Place, stale: bool) -> None:
        """Write an ELSE or a CONTAINS."""
        is_kept = source is not None and not stale and self.page.keeps(source)
        code = None if is_kept else place.speller.word(word)
        self.page.statement(source, code, place.indent, source.label if source else None)

    def _end(self, node: ir.Node, place: Place, stale: bool = False) -> None:
        """Write a node's END statement."""
        closing = node.closing
        label = node.end_label if isinstance(node, ir.Construct | ir.Routine) else None
        label = None if label and self._is_taken(label, closing) else label
        code: str | None = None
        if closing and closing.keyword == "continue" and not stale:
            code = None if self.page.keeps(closing) else place.speller.word("continue")
        elif (
            not closing or stale or not self.page.keeps(closing) or _ends_other_name(node, closing)
        ):
            code = place.speller.ending(node)
        self.page.statement(closing, code, self.placer.beside(closing, place).indent, label)
        if label:
            self.labels.add(label)

    def _one_line(self, chain: list[ir.Statement], place: Place) -> None:
        sources = [node.source for node in chain]
        whole, code = forms.rejoined(sources), None
        if whole is None or any(self._is_outdated(node, whole) for node in chain):
            heads = [place.speller.head(node) for node in chain[:-1]]
            code = " ".join([*heads, place.speller.statement(chain[-1])])
        self.page.one_line(list(filter(None, sources)), whole, code, place.indent, chain[0].label)
        self._finish(chain)

    # Units and constructs

    @contextmanager
    def _within(self, node: ir.Node) -> Iterator[None]:
        outer = self.page.scope, self.labels
        if isinstance(node, ir.Scope):
            self.page.scope = node
        if isinstance(node, ir.Routine | ir.Container):
            self.labels = set()
        yield
        self.page.scope, self.labels = outer

    def _unit(self, node: ir.Routine | ir.Container, place: Place) -> None:
        unparsed, page = (
            node.pending.part if isinstance(node.pending, Unparsed) else None,
            self.page,
        )
        if isinstance(unparsed, Block) and not (page.reformat or page.wrap_long_lines):
            sources = list(unparsed.statements())
            if not any(source.variant_layer for source in sources):
                page.copy(sources)
                return
        with self._within(node):
            if node.source or not node.closing:  # A main program needs no PROGRAM statement.
                self._put(node, place)
            if isinstance(node, ir.Routine):
                body, routines = [*node.specification, *node.nodes], node.contained.nodes
            else:
                body, routines = [*node.specification], node.nodes
            self._block(body, place)
            if routines or node.contains:
                beside = self.placer.beside(node.contains, place)
                self._divide(node.contains, "contains", beside, stale=False)
                self._block(routines, place)
            self._end(node, place)

    def _construct(self, node: ir.Construct | ir.TypeDefinition, place: Place) -> None:
        inner = [*node.specification] if isinstance(node, ir.Scope) else []
        for part in node.nodes:
            if isinstance(part, ir.Schedule | ir.Case):
                inner += part.nodes if isinstance(part, ir.Schedule) else [part]
        was_one_line = node.source is not None and node.source.keyword in ONE_LINE
        is_case = isinstance(node, ir.Case)
        self._put(node, place, stale=was_one_line or (is_case and _is_renamed(node.parent)))
        with self._within(node):
            self._block(inner, place)
        if not is_case:
            self._end(node, place)

    def _opaque_construct(self, node: ir.OpaqueConstruct, place: Place) -> None:
        for header, body in zip(node.nodes[::2], node.nodes[1::2], strict=True):
            assert isinstance(header, ir.Statement)
            here = self.placer.beside(header.source, place)
            was_one_line = header.source is not None and header.source.keyword in ONE_LINE
            self._put(header, here, stale=was_one_line)
            self._block(body.nodes, here)
        if closing := node.closing:
            indent = self.placer.beside(closing, place).indent
            self.page.statement(closing, None, indent, closing.label)
        elif was_one_line:
            self.page.statement(None, place.speller.word("end forall"), place.indent, None)
        elif do_label(node.header.source) and not forms.ending_label(node, lambda *_: False):
            reason = "this loop is not understood, so it must still end at its label"
            raise GenerationError(f"{node.header.location}: {reason}")

    def _loop(self, node: ir.Loop | ir.WhileLoop, place: Place) -> None:
        label = forms.ending_label(node, self._is_taken)
        lost_label = label != do_label(node.source)
        self._put(node, place, lambda: place.speller.do(node, label), lost_label)
        self._block(forms.merged_into(node)[1].nodes, place)
        if node.closing or label is None:
            self._end(node, place, lost_label)

    def _choice(self, node: ir.Choice, place: Place) -> None:
        branch, here, is_renamed = node, place, _is_renamed(node)
        while True:
            self._branch(branch, here, is_first=branch is node, is_renamed=is_renamed)
            rest = branch.else_body
            following = forms.continuation(rest) if rest is not None else None
            if not isinstance(following, type(node)) or following.preceding_comment:
                break
            branch, here = following, self.placer.beside(following.source, place)
        if rest is not None:
            here = self.placer.beside(rest.source, place)
            word = "else" if isinstance(node, ir.IfBlock) else "elsewhere"
            self._divide(rest.source, word, here, is_renamed)
            self._block(rest.nodes, here)
        self._end(node, place)

    def _branch(self, node: ir.Choice, place: Place, is_first: bool, is_renamed: bool) -> None:
        keyword = node.source.keyword if node.source else ""
        stale = is_renamed or not (keyword.endswith("block") if is_first else "else" in keyword)
        self._put(node, place, lambda: place.speller.branch(node, is_first), stale)
        self._block(node.if_body.nodes, place)

    # Lines that are not Fortran. What they enclose is still part of the block around them.

    def _directive(self, node: ir.Node, block: Place, place: Place) -> None:
        opening, closing = self.directive_lines(node)
        self._lead(node, place)
        self.page.lines(wrap_directive(opening, place.indent, self.page.file))
        self._block(forms.enclosed(node) or (), block, place)
        if closing:
            self.page.lines(wrap_directive(closing, place.indent, self.page.file))

    def _conditional_group(self, node: ir.ConditionalGroup, block: Place, place: Place) -> None:
        first = node.branches[0].source if node.branches else None
        if first and first.variant_layer:
            self._variants(node, first, block, place)
            return
        for branch in self._branches(node):
            is_kept = branch.source is not None and not branch.edited
            self._preprocessor_line(branch.source, None if is_kept else branch.directive)
            self._block(branch.nodes, block, place)
        self._preprocessor_line(node.closing, None if node.closing else "#endif")

    def _preprocessor_line(self, source: SourceText | None, code: str | None) -> None:
        if code is None:
            self.page.statement(source, None, "", None)
        else:
            if source:
                self.page.lead(source, "")
            self.page.lines([code])

    def _branches(self, node: ir.ConditionalGroup) -> Iterator[ir.Branch]:
        """The branches. No two are compiled together, so they may use the same labels."""
        before, after = self.labels, set(self.labels)
        for branch in node.branches:
            self.labels = set(before)
            yield branch
            after |= self.labels
        before |= after
        self.labels = before

    def _variants(
        self, node: ir.ConditionalGroup, first: SourceText, block: Place, place: Place
    ) -> None:
        """Write the readings of a region as the one text they were, or else each in full."""
        page, layer, texts = self.page, first.variant_layer, []
        page.lead(first, "")
        page.end_line()
        enders = [*(branch.source for branch in node.branches[1:]), node.closing]
        for branch, ender in zip(self._branches(node), enders, strict=True):
            start = len(page.chunks)
            self._block(branch.nodes, block, place)
            page.trivia(ender.leading if ender else "", ender, "leading")
            texts.append(page.take(start))
        merged = inert.merge(texts, layer)
        if merged is not None and not any(branch.edited for branch in node.branches):
            page.verbatim(merged, "variants")
            return
        if not first.text:
            raise GenerationError(
                f"{first.location}: the code around this group now differs between its branches, "
                "and the macros change too near it to write each in full; settle it with -D or -U"
            )
        for branch, text in zip(node.branches, texts, strict=True):
            page.lines([branch.directive])
            page.verbatim(inert.without_layer(text, layer), "variants")
        page.lines(["#endif"])


def _is_renamed(construct: Any) -> bool:
    """Whether a construct has lost the name that its ELSE or CASE statements may repeat."""
    written = construct.source.construct_name if construct and construct.source else None
    return bool(written) and written != construct.construct_name


def _ends_other_name(node: ir.Node, closing: SourceText) -> bool:
    """Whether an END statement no longer names its unit or construct as it must."""
    if not node.edited:
        return False
    written = after_keyword(closing).lower()
    if isinstance(node, ir.Construct) and not isinstance(node, ir.Interface):
        return written != (node.construct_name or "").lower()
    named = node.symbol if isinstance(node, ir.Declares) else node
    name = named.name if isinstance(named, ir.Symbol | ir.Container) else ""
    return bool(written) and written != name.lower()
