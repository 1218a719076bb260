"""PSyIR to Fortran. Each statement keeps its own text for as long as that text is true."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.fortran.keywords import ONE_LINE, after_keyword
from psytrans.fortran.page import Page
from psytrans.fortran.spelling import Speller
from psytrans.fortran.structure import Block, do_label
from psytrans.psyir.source import SourceFile, SourceText

_END_WORDS: dict[type[ir.Node], str] = {
    ir.SelectCase: "select",
    ir.Forall: "forall",
    ir.BlockConstruct: "block",
    ir.Interface: "interface",
    ir.TypeDefinition: "type",
}


class Place(NamedTuple):
    """Where a list of statements is being written."""

    #: The statement that opens the block, if the user wrote it, and where it now stands.
    opener: SourceText | None
    indent: str
    #: How far new statements are indented beyond it.
    step: str
    upper_case: bool


class Writer:
    """Writes one tree."""

    def __init__(
        self, file: SourceFile, reformat: bool = False, wrap_long_lines: bool = False
    ) -> None:
        self.page = Page(file, reformat, wrap_long_lines)
        self.spellers = Speller(upper_case=False), Speller(upper_case=True)
        #: The labels written so far in the current routine.
        self.labels: set[int] = set()

    def write(self, node: ir.Node) -> str:
        if isinstance(node, ir.DataNode) and not getattr(node, "is_statement", False):
            return self.spellers[_is_upper_case(node.origin, False)].expression(node)
        margin = " " * 6 * self.page.file.fixed_form
        place = Place(None, margin, "", _is_upper_case(node.origin, False))
        is_list = type(node) in (ir.Schedule, ir.Specification) or isinstance(
            node, ir.FileContainer
        )
        self.block(node.nodes if is_list else [node], place)
        if isinstance(node, ir.FileContainer):
            if node.tail.strip("\x1a \t") or self.page.open_after is None:
                self.page.trivia(node.tail, node.conventions)
            else:
                self.page.chunks.append(node.tail)
        elif self.page.chunks:
            self.page.end_line()
        return self.page.text()

    def block(self, nodes: Sequence[ir.Node], place: Place) -> None:
        """Write statements. New or moved ones line up with their neighbours."""
        indents = [self._own_indent(node, place) for node in nodes]
        indent = next((own for own in indents if own is not None), place.indent + place.step)
        sources = (_first_source(node) for node in nodes)
        upper_case = _is_upper_case(
            next((s for s in sources if s and _has_keyword(s)), None), place.upper_case
        )
        for node, own in zip(nodes, indents, strict=True):
            indent = indent if own is None or isinstance(node, ir.ConditionalGroup) else own
            if isinstance(node, ir.ConditionalGroup):
                self._conditional_group(node, place)
                continue
            step = (
                indent[len(place.indent) :]
                if place.opener and len(indent) > len(place.indent)
                else ""
            )
            source = _first_source(node)
            here = Place(
                source, indent, step or place.step or "  ", _is_upper_case(source, upper_case)
            )
            self.statement(node, here)

    def _own_indent(self, node: ir.Node, place: Place) -> str | None:
        """The indentation of a statement that is still in the block it was read in."""
        source = _first_source(node)
        if source is None or source.outer is not place.opener or self.page.reformat:
            return None
        if source.keyword.startswith("#") or source.file.fixed_form != self.page.file.fixed_form:
            return None
        if place.opener is None:
            return source.indent if source.file is self.page.file and node.parent else None
        if place.opener.keyword in ONE_LINE:
            return None
        columns = len(place.indent) - len(place.opener.indent)
        return " " * columns + source.indent if columns >= 0 else source.indent[-columns:]

    def statement(self, node: ir.Node, place: Place) -> None:
        """Write one statement, construct or unit at `place.indent`."""
        if comment := getattr(node, "preceding_comment", ""):
            self.page.comment(comment, place.indent)
        speller = self.spellers[place.upper_case]
        match node:
            case ir.Routine() | ir.Container():
                self._unit(node, place)
            case ir.Loop() | ir.WhileLoop():
                self._loop(node, place)
            case ir.Choice():
                self._choice(node, place)
            case ir.OpaqueConstruct():
                self._opaque_construct(node, place)
            case ir.Construct() | ir.TypeDefinition():
                self._construct(node, place)
            case ir.Declaration() if node.in_header:
                pass
            case _:
                self.put(node, place, lambda: speller.statement(node))

    def put(
        self, node: ir.Node, place: Place, spell: Callable[[], str], stale: bool = False
    ) -> None:
        """Write a node's own statement. `stale` says that its text is outdated though unedited."""
        source, label = node.source, getattr(node, "label", None)
        code = None
        if source is None or node.edited or stale or not self.page.keeps(source):
            name = None if isinstance(node, ir.Jump) else getattr(node, "construct_name", None)
            code = f"{name}: {spell()}" if name else spell()
        if source is not None and source.keyword in ONE_LINE:
            assert code is not None
            self.page.trivia(source.leading, source.file)
            self.page.rewrite([source], code, place.indent, label)
        else:
            self.page.statement(source, code, place.indent, label)
        if label:
            self.labels.add(label)
        if comment := getattr(node, "inline_comment", ""):
            self.page.inline_comment(comment)

    def end(
        self, node: ir.Node, place: Place, word: str, name: str | None, stale: bool = False
    ) -> None:
        """Write a node's END statement."""
        closing, label = node.closing, getattr(node, "end_label", None)
        label = None if label in self.labels else label
        code: str | None = (
            f"{self.spellers[place.upper_case].word(f'end {word}')} {name or ''}".rstrip()
        )
        indent = place.indent
        if closing is not None and not stale and not self.page.reformat:
            written = "" if closing.keyword == "continue" else after_keyword(closing)
            is_unit = isinstance(node, ir.Scope | ir.Interface) and not getattr(
                node, "construct_name", None
            )
            if (
                not node.edited
                or written.lower() == (name or "").lower()
                or (is_unit and not written)
            ):
                code = None
            indent = self._beside(closing, place)
        elif closing is not None and closing.keyword == "continue" and not stale:
            code = None
        self.page.statement(closing, code, indent, label)
        if label:
            self.labels.add(label)

    def _beside(self, source: SourceText | None, place: Place) -> str:
        """The indentation of an ELSE, CONTAINS or END, which keeps its offset from the opener."""
        if (
            source is None
            or self.page.reformat
            or source.file.fixed_form != self.page.file.fixed_form
        ):
            return place.indent
        columns = len(place.indent) - len(place.opener.indent) if place.opener else 0
        return " " * columns + source.indent if columns >= 0 else source.indent[-columns:]

    def _unit(self, node: ir.Routine | ir.Container, place: Place) -> None:
        speller = self.spellers[place.upper_case]
        if self._copy_unparsed(node, place):
            return
        if node.source or not node.closing:
            self.put(node, place, lambda: speller.statement(node))
        self.labels = set()
        is_routine = isinstance(node, ir.Routine)
        self.block([*node.specification, *(node.nodes if is_routine else ())], place)
        routines = node.contained.nodes if isinstance(node, ir.Routine) else node.nodes
        if routines or node.contains:
            code = None if node.contains else speller.word("contains")
            self.page.statement(node.contains, code, self._beside(node.contains, place), None)
            self.block(routines, place)
        self.labels = set()
        word = (
            node.form
            if isinstance(node, ir.Routine)
            else "submodule"
            if node.parent_name
            else "module"
        )
        is_named = node.source is not None or node.closing is None
        self.end(node, place, word, node.name if is_named and node.name != "block_data" else None)

    def _copy_unparsed(self, node: ir.Node, place: Place) -> bool:
        """Write a unit that nothing has looked into as the text that it still is."""
        part = getattr(node._pending, "part", None)
        if not isinstance(part, Block) or self.page.reformat or self.page.wrap_long_lines:
            return False
        for source in part.statements():
            self.page.statement(source, None, source.indent, source.label)
        return True

    def _construct(self, node: ir.Construct | ir.TypeDefinition, place: Place) -> None:
        speller = self.spellers[place.upper_case]
        if isinstance(node, ir.Forall) and self._one_line(node, place):
            return
        stale = node.source is not None and node.source.keyword in ONE_LINE
        self.put(node, place, lambda: speller.statement(node), stale)
        inner = [*node.specification] if isinstance(node, ir.Scope) else []
        for part in node.nodes:
            inner += (
                part.nodes if isinstance(part, ir.Schedule) else [part] * isinstance(part, ir.Case)
            )
        self.block(inner, place)
        if not isinstance(node, ir.Case):
            word = (
                node.form.split()[0] if isinstance(node, ir.Associate) else _END_WORDS[type(node)]
            )
            symbol = getattr(node, "symbol", None)
            self.end(
                node, place, word, symbol.name if symbol else getattr(node, "construct_name", None)
            )

    def _opaque_construct(self, node: ir.OpaqueConstruct, place: Place) -> None:
        speller = self.spellers[place.upper_case]
        for header, body in zip(node.nodes[::2], node.nodes[1::2], strict=True):
            here = place._replace(opener=header.source, indent=self._beside(header.source, place))
            self.put(header, here, lambda header=header: speller.statement(header))  # type: ignore[misc]
            self.block(body.nodes, here)
        if closing := node.closing:
            self.page.statement(closing, None, self._beside(closing, place), closing.label)

    def _conditional_group(self, node: ir.ConditionalGroup, place: Place) -> None:
        for branch in node.branches:
            self.page.statement(
                branch.source, None if branch.source else branch.directive, "", None
            )
            self.block(branch.nodes, place)
        self.page.statement(node.closing, None if node.closing else "#endif", "", None)

    def _ends_at_label(self, loop: ir.Node) -> int | None:
        """The label of a labelled DO, if the loop still ends where the label is."""
        label = do_label(loop.source)
        if label is None or label in self.labels:
            return None
        if loop.closing:
            return label if getattr(loop, "end_label", None) == label else None
        last = loop.nodes[-1].nodes[-1:]
        if last and isinstance(last[0], ir.Loop | ir.WhileLoop):
            return label if self._ends_at_label(last[0]) == label else None
        is_simple = bool(last) and (not isinstance(last[0], ir.Construct) or self._action(last[0]))
        return label if is_simple and getattr(last[0], "label", None) == label else None

    def _loop(self, node: ir.Loop | ir.WhileLoop, place: Place) -> None:
        speller, label, body = (
            self.spellers[place.upper_case],
            self._ends_at_label(node),
            node.loop_body,
        )
        merged: list[ir.Node] = []
        while isinstance(node, ir.ConcurrentLoop) and (inner := _continuation(body)):
            if len(inner.nodes) == 3 or (merged and isinstance(merged[-1], ir.IfBlock)):
                break
            merged.append(inner)
            body = inner.loop_body if isinstance(inner, ir.Loop) else inner.nodes[1]  # type: ignore[assignment]
        lost_label = label != do_label(node.source)
        head = speller.word(f"do {label}" if label else "do")
        # Other nodes share the statement of a DO CONCURRENT, so its own mark does not tell.
        stale = lost_label or isinstance(node, ir.ConcurrentLoop)
        self.put(
            node, place, lambda: f"{head} {speller.loop_control(node, merged)}".rstrip(), stale
        )
        self.block(body.nodes, place)
        if node.closing or label is None:
            self.end(node, place, "do", node.construct_name, lost_label)

    def _action(self, node: ir.Node) -> ir.Node | None:
        """The action of a one-line IF, WHERE or FORALL that can still be written so."""
        if node.source is None or node.source.keyword not in ONE_LINE:
            return None
        bodies = [part for part in node.nodes if isinstance(part, ir.Schedule)]
        if len(bodies) != 1 or len(bodies[0].nodes) != 1:
            return None
        action = bodies[0].nodes[0]
        if action.source and (
            action.source.leading or action.source.keyword.startswith(("#", "!"))
        ):
            return None
        if not isinstance(action, ir.Statement) or action.label or action.preceding_comment:
            return None
        if isinstance(action, ir.Where | ir.Forall) and isinstance(node, ir.IfBlock):
            return action if self._action(action) else None
        return action if action.is_simple else None

    def _one_line(self, node: ir.Node, place: Place) -> bool:
        """Write a one-line statement as one, unless it has outgrown that form."""
        chain = [node]
        while action := self._action(chain[-1]):
            chain.append(action)
        if len(chain) == 1:
            return False
        speller = self.spellers[place.upper_case]
        sources = [part.source for part in chain]
        intact = all(b is not None and b.follows is a for a, b in pairwise(sources))
        whole = _rejoined([source for source in sources if source]) if intact else node.source
        assert whole is not None
        code = None
        if not intact or any(part.edited for part in chain) or not self.page.keeps(whole):
            heads = [self._head(part, speller) for part in chain[:-1]]
            code = " ".join([*heads, speller.statement(chain[-1])])
        label = getattr(node, "label", None)
        if intact:
            self.page.statement(whole, code, place.indent, label)
            if self.page.open_after is whole:
                self.page.open_after = sources[-1]
        else:
            assert code is not None
            self.page.trivia(whole.leading, whole.file)
            self.page.rewrite([source for source in sources if source], code, place.indent, label)
            self.page.trivia(sources[-1].trailing if sources[-1] else "", whole.file)
        self.labels.update([label] if label else [])
        return True

    def _head(self, node: ir.Node, speller: Speller) -> str:
        if isinstance(node, ir.Choice):
            word = "if" if isinstance(node, ir.IfBlock) else "where"
            return f"{speller.word(word)} ({speller.expression(node.condition)})"
        return speller.statement(node)

    def _choice(self, node: ir.Choice, place: Place) -> None:
        speller, name = self.spellers[place.upper_case], node.construct_name
        if self._one_line(node, place):
            return
        is_if = isinstance(node, ir.IfBlock)
        then = speller.word(" then") if is_if else ""
        branch, here = node, place
        while True:
            lead = "" if branch is node else speller.word("else ")
            keyword = branch.source.keyword if branch.source else ""
            stale = keyword in ONE_LINE or keyword.startswith("else") != bool(lead)
            self.put(branch, here, lambda: lead + self._head(branch, speller) + then, stale)  # noqa: B023
            self.block(branch.if_body.nodes, here)
            rest = branch.else_body
            following = _continuation(rest) if rest is not None else None
            if not isinstance(following, type(node)) or following.preceding_comment:
                break
            branch = following
            here = place._replace(opener=branch.source, indent=self._beside(branch.source, place))
        if rest is not None:
            here = place._replace(opener=rest.source, indent=self._beside(rest.source, place))
            code = speller.word("else" if is_if else "elsewhere")
            label = rest.source.label if rest.source else None
            self.page.statement(rest.source, None if rest.source else code, here.indent, label)
            self.block(rest.nodes, here)
        self.end(node, place, "if" if is_if else "where", name)


def _continuation(body: ir.Node) -> ir.Node | None:
    """The construct that was written as part of its parent, if it is still alone in the body."""
    alone = body.nodes[0] if len(body.nodes) == 1 else None
    return alone if getattr(alone, "continues_parent", False) else None


def _rejoined(pieces: list[SourceText]) -> SourceText:
    """A one-line statement whole again."""
    text, spans = "", []
    for piece in pieces:
        spans += [(start + len(text), stop + len(text)) for start, stop in piece.spans]
        text += piece.text
    code = " ".join(piece.code for piece in pieces)
    return replace(
        pieces[0], text=text, code=code, spans=tuple(spans), trailing=pieces[-1].trailing
    )


def _first_source(node: ir.Node) -> SourceText | None:
    return node.nodes[0].source if isinstance(node, ir.OpaqueConstruct) else node.source


def _has_keyword(source: SourceText) -> bool:
    return source.keyword[:1].isalpha()


def _is_upper_case(source: SourceText | None, otherwise: bool) -> bool:
    """Whether a statement's keyword, or failing that its block's, is in capitals."""
    while source is not None and not _has_keyword(source):
        source = source.outer
    if source is None:
        return otherwise
    code = source.code.partition(":")[2] if source.construct_name else source.code
    return code.lstrip()[:2].isupper()
