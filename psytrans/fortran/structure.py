"""Nest a file's statements into blocks: units, constructs and #if groups."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt
from psytrans.fortran.keywords import ONE_LINE, UNITS, after_keyword, classify, spans_both_parts
from psytrans.psyir.source import SourceText

MAX_BLOCK_DEPTH = 200

#: The keyword that opens a block, and the word after its END.
_ENDS = {
    word: word for word in (*UNITS, "do", "associate", "block", "critical", "interface", "enum")
}
_ENDS |= {"if block": "if", "where block": "where", "forall block": "forall", "change team": "team"}
_ENDS |= dict.fromkeys(("select case", "select type", "select rank"), "select")
_ENDS |= {"abstract interface": "interface", "derived type": "type"}
#: The statements that divide a block, and the blocks that they may divide.
_DIVIDES = {
    "else": ("if",),
    "else if": ("if",),
    "else where": ("where",),
    "contains": (*UNITS, "procedure", "type"),
    **dict.fromkeys(("case", "case default", "rank", "rank default"), ("select",)),
    **dict.fromkeys(("type is", "class is", "class default"), ("select",)),
}
_CONSTRUCTS = ("do", "if", "where", "select")
_OUTERMOST = ("program", "module", "submodule", "block data")
_NOT_A_PROGRAM = ("", "#", "#include", "include", "!$")


@dataclass(eq=False)
class Section:
    """The statements from an opening or dividing statement up to the next one."""

    opener: SourceText | None
    items: list["Part"] = field(default_factory=list)


@dataclass(eq=False)
class Block:
    """A unit, a construct or an #if group. `kind` is the word after its END, or "#if"."""

    kind: str
    sections: list[Section]
    closing: SourceText | None = None
    line: int = 0

    @property
    def opener(self) -> SourceText | None:
        """None for a main program with no PROGRAM statement."""
        return self.sections[0].opener

    @property
    def keyword(self) -> str:
        return self.opener.keyword if self.opener else self.kind

    def statements(self) -> Iterator[SourceText]:
        for section in self.sections:
            if section.opener:
                yield section.opener
            for item in section.items:
                yield from statements_of(item)
        if self.closing:
            yield self.closing

    @cached_property
    def code(self) -> str:
        """All its code in lower case, to search for names."""
        return "\n".join(map(searchable, self.statements()))


Part = Block | SourceText


def statements_of(part: Part) -> Iterable[SourceText]:
    return part.statements() if isinstance(part, Block) else [part]


def first_statement(part: Part) -> SourceText:
    return next(part.statements()) if isinstance(part, Block) else part


def ungrouped(part: Part) -> list[Part]:
    """The part itself, or those in its branches if it is an #if group."""
    if isinstance(part, SourceText) or part.kind != "#if":
        return [part]
    return [inner for s in part.sections for item in s.items for inner in ungrouped(item)]


def searchable(statement: SourceText) -> str:
    """In lower case, all the text through which a statement can use a name."""
    text = statement.spellings if statement.is_pinned else ""
    if statement.leading or statement.trailing or statement.guarded_before:
        text += " ".join(statement.directives)
    if statement.keyword.endswith("include"):
        text += "".join(included_lines(statement.file.includes.get(statement.line)))
    return f"{statement.code} {text}".lower()


def included_lines(excerpt: Excerpt | None) -> Iterator[str]:
    """The lines of an include file, and of those that it includes."""
    waiting, seen = [excerpt], set()
    while waiting:
        if (current := waiting.pop()) and current not in seen:
            seen.add(current)
            yield from current.lines
            waiting += current.file.includes.values()


class NestingError(SourceError):
    """A statement that divides or ends a block other than the one that is open."""


class OpenBlock(NamedTuple):
    """A block that has not ended, and the statement that began its current section."""

    kind: str
    line: int
    opener: SourceText | None
    divider: SourceText | None

    def resumed(self) -> Block:
        """An empty block that stands at the same point."""
        return Block(self.kind, [Section(self.opener), Section(self.divider)], line=self.line)


def do_label(opener: SourceText | None) -> int | None:
    """The label at which a DO statement says that its loop ends."""
    if opener is None or opener.keyword != "do":
        return None
    label = re.match(r"\d{1,9}", after_keyword(opener))
    return int(label[0]) if label else None


def _quoted(statement: SourceText) -> str:
    """The start of a statement's code, fit to print whatever the file holds."""
    shown = "".join(char if char.isprintable() else "?" for char in statement.code[:60])
    return f"'{shown}{'...' * (len(statement.code) > len(shown))}'"


class Builder:
    """Classifies statements and arranges them in blocks, inside one that it never closes.

    With `hidden_blocks`, an unknown statement may be a macro that opens or closes constructs. A
    construct that holds one is then whole only if the macro is indented within it, and its END
    lines up with its first statement. The rest are opaque statements.
    """

    def __init__(self, base: Block, hidden_blocks: bool = False) -> None:
        self.stack, self.hidden_blocks = [base], hidden_blocks
        #: The first lines of the blocks that hold such a statement.
        self._obscured: set[int] = set()

    @classmethod
    def within(cls, kind: str, hidden_blocks: bool = False) -> Self:
        """A builder for a "file", a "body", an "interface", or what follows a "contains"."""
        return cls(Block(kind, [Section(None)]), hidden_blocks)

    def fork(self) -> Self:
        """A builder for statements that could come next, which leaves this one as it is."""
        return type(self)(_as_open(self.enclosing).resumed(), self.hidden_blocks)

    @property
    def state(self) -> tuple[OpenBlock, ...]:
        return tuple(map(_as_open, self.stack))

    @state.setter
    def state(self, blocks: tuple[OpenBlock, ...]) -> None:
        self.stack = [block.resumed() for block in blocks]

    def nest(self, statements: list[SourceText]) -> list[Part]:
        """Add the last statements, and return everything. No block may be left open."""
        self.extend(statements)
        if len(self.stack) > 1:
            block = self.stack[-1]
            ending = "#endif" if block.kind == "#if" else f"END {block.kind.upper()}"
            first = first_statement(block)
            reason = f"the file ends before the {ending} of {_quoted(first)}"
            raise SourceError(first.location, reason)
        return self.stack[0].sections[-1].items

    def extend(self, statements: list[SourceText]) -> None:
        last = None
        for statement in statements:
            statement.follows = statement.follows and last
            last = self.add(statement)

    @property
    def enclosing(self) -> Block:
        """The innermost block of Fortran."""
        block = self.stack[-1]
        if block.kind == "#if":
            return next(block for block in reversed(self.stack) if block.kind != "#if")
        return block

    @property
    def context(self) -> str:
        block = self.enclosing
        opener = block.sections[-1].opener
        if block.kind in ("file", "contains"):
            return block.kind
        holds_units = opener is not None and opener.keyword == "contains" and block.kind != "type"
        return "contains" if holds_units or block.kind == "interface" else "body"

    def add(self, statement: SourceText) -> SourceText:
        """Place a statement, and return the last piece that it was cut into."""
        context, label = self.context, statement.label
        action = classify(statement, context)
        keyword = statement.keyword
        starts_program = keyword not in UNITS and keyword not in _NOT_A_PROGRAM
        if context == "file" and starts_program and not keyword.startswith("#"):
            self.push(Block("program", [Section(None)]), statement)
        if self.hidden_blocks:
            keyword = self._allow_for_macros(statement)
        while action:
            self.open(keyword, statement)
            statement, action = action, classify(action, "body")
            keyword = statement.keyword
            if keyword in _ENDS or keyword in _DIVIDES or _is_end(keyword):
                keyword = statement.keyword = ""  # An action cannot be part of a block.
        self.place(statement, keyword, label)
        while self.stack[-1].keyword in ONE_LINE:
            self.stack.pop()
        while label is not None and self.ends_loop(label):
            self.stack.pop()
        return statement

    def _allow_for_macros(self, statement: SourceText) -> str:
        """Give up the constructs that a macro may have ended, and return the keyword to go by."""
        keyword = statement.keyword
        ended = _DIVIDES.get(keyword, [keyword.partition("end ")[2]])
        if not keyword:
            self._dissolve_while(lambda block: _depth(statement, block) <= 0)
            self._obscured.update(block.line for block in self.stack)
        elif ended[0] in _CONSTRUCTS:
            self._dissolve_while(lambda block: _depth(statement, block) < 0, only_obscured=True)
            block = self.enclosing
            is_own = block.kind in ended and _depth(statement, block) == 0
            if block.line in self._obscured and not is_own:
                statement.keyword = ""
        elif keyword in ("#else", "#endif"):
            self._dissolve_while(lambda block: block is self.stack[-1], only_obscured=True)
        elif keyword == "contains" or _is_end(keyword):
            self._dissolve_while(lambda _: True, only_obscured=True)
        return statement.keyword

    def _dissolve_while(self, test: Callable[[Block], bool], only_obscured: bool = False) -> None:
        while (block := self.enclosing).kind in _CONSTRUCTS and block is not self.stack[0]:
            if not test(block) or (only_obscured and block.line not in self._obscured):
                return
            at = self.stack.index(block)
            _dissolve(self.stack.pop(at), self.stack[at - 1])

    def ends_loop(self, label: int) -> bool:
        return len(self.stack) > 1 and do_label(self.stack[-1].opener) == label

    def place(self, statement: SourceText, keyword: str, label: int | None) -> None:
        top = self.stack[-1]
        if keyword in _ENDS or keyword == "#if":
            self.open(_ENDS.get(keyword, keyword), statement)
        elif keyword == "module procedure" and self.enclosing.kind != "interface":
            self.open("procedure", statement)
        elif keyword in _DIVIDES or keyword == "#else":
            self.expect(statement, _DIVIDES.get(keyword, ("#if",)))
            last = top.sections[-1].opener
            if last and last.keyword in ("contains", "else"):
                reason = f"{_quoted(statement)} cannot follow {_quoted(last)} (line {last.line})"
                raise NestingError(statement.location, reason)
            statement.outer = top.opener
            top.sections.append(Section(statement))
        elif keyword == "#endif" or _is_end(keyword):
            kinds = {"end": (*UNITS, "procedure"), "#endif": ("#if",)}
            kinds["end block data"] = "block data", "block"
            self.expect(statement, kinds.get(keyword, (keyword.removeprefix("end "),)))
            ends_group = keyword == "#endif" and self.enclosing is not self.stack[0]
            if ends_group and spans_both_parts({part.keyword for part in ungrouped(top)}):
                reason = "this group holds both declarations and executable statements"
                raise NestingError(statement.location, reason)
            self.close(statement)
        elif keyword == "continue" and label is not None and self.ends_loop(label):
            if statement.follows and statement.follows.keyword in ONE_LINE:
                self.append(statement, statement)
            else:
                self.close(statement)
        else:
            self.append(statement, statement)

    def append(self, item: Part, statement: SourceText) -> None:
        block = self.enclosing
        divider = block.sections[-1].opener
        statement.outer = block.opener if divider and divider.keyword == "contains" else divider
        self.stack[-1].sections[-1].items.append(item)

    def push(self, block: Block, statement: SourceText) -> None:
        if len(self.stack) > MAX_BLOCK_DEPTH:
            raise SourceError(statement.location, f"blocks nest more than {MAX_BLOCK_DEPTH} deep")
        is_unit = block.kind in (*UNITS, "procedure", "#if")
        if not is_unit and (self.context != "body" or self.enclosing.kind in ("type", "enum")):
            raise NestingError(statement.location, f"{_quoted(statement)} is outside any routine")
        if block.kind in _OUTERMOST and self.context != "file":
            raise NestingError(statement.location, f"{_quoted(statement)} is inside another unit")
        block.line = statement.line
        self.append(block, statement)
        self.stack.append(block)

    def open(self, kind: str, statement: SourceText) -> None:
        self.push(Block(kind, [Section(statement)]), statement)

    def close(self, statement: SourceText) -> None:
        block = self.stack.pop()
        if do_label(block.opener) not in (None, statement.label):
            reason = f"the loop at line {block.line} must end at label {do_label(block.opener)}"
            raise NestingError(statement.location, reason)
        block.closing, statement.outer = statement, block.opener

    def expect(self, statement: SourceText, kinds: tuple[str, ...]) -> None:
        top = self.stack[-1]
        if len(self.stack) == 1:
            raise NestingError(statement.location, f"{_quoted(statement)} belongs to no open block")
        if top.kind not in kinds:
            first = next(top.statements(), statement)
            opened = f"{_quoted(first)} (line {first.location.line})"
            reason = f"{_quoted(statement)} comes before the end of {opened}"
            raise NestingError(statement.location, reason)


def _is_end(keyword: str) -> bool:
    return keyword.startswith("end") and keyword != "end file"


def _depth(statement: SourceText, block: Block) -> int:
    """How many columns further in than a block's first statement another one stands."""
    outer = block.opener.indent if block.opener else ""
    return len(statement.indent.expandtabs()) - len(outer.expandtabs())


def _dissolve(block: Block, parent: Block) -> None:
    """Put the statements of an open block in its place, with its own ones opaque."""
    own = [section.opener for section in block.sections if section.opener]
    outer = own[0].outer
    for statement in block.statements():
        statement.outer = outer if statement.outer in own else statement.outer
    for statement in own:
        statement.keyword = ""
    pairs = zip(own, block.sections, strict=True)
    parent.sections[-1].items[-1:] = [item for text, part in pairs for item in (text, *part.items)]


def _as_open(block: Block) -> OpenBlock:
    return OpenBlock(block.kind, block.line, block.opener, block.sections[-1].opener)
