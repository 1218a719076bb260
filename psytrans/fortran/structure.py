"""Nest a file's statements into blocks: units, constructs and #if groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from psytrans.errors import SourceError
from psytrans.fortran.keywords import ONE_LINE, UNITS, after_keyword, classify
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
                yield from item.statements() if isinstance(item, Block) else [item]
        if self.closing:
            yield self.closing

    @cached_property
    def code(self) -> str:
        """All its code in lower case, to search for names."""
        return "\n".join(statement.code for statement in self.statements()).lower()


Part = Block | SourceText


class CutBlockError(SourceError):
    """An #if group and a block of Fortran overlap, and neither holds the other."""


def do_label(opener: SourceText | None) -> int | None:
    """The label at which a DO statement says that its loop ends."""
    label = re.match(r"\d+", after_keyword(opener)) if opener and opener.keyword == "do" else None
    return int(label[0]) if label else None


def nest(statements: list[SourceText], context: str = "file") -> list[Part]:
    """Classify statements and arrange them in blocks. `context` is as for `classify`."""
    builder = _Builder(context)
    last = None
    for statement in statements:
        statement.follows = statement.follows and last
        last = builder.add(statement)
    if len(builder.stack) > 1:
        block = builder.stack[-1]
        ending = "#endif" if block.kind == "#if" else f"END {block.kind.upper()}"
        first = next(block.statements())
        raise SourceError(first.location, f"the file ends before the {ending} of '{first.code}'")
    return builder.stack[0].sections[0].items


class _Builder:
    def __init__(self, context: str) -> None:
        self.stack = [Block(context, [Section(None)])]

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
        while action:
            self.open(keyword, statement)
            statement, action = action, classify(action, "body")
            keyword = statement.keyword
        self.place(statement, keyword, label)
        while self.stack[-1].keyword in ONE_LINE:
            self.stack.pop()
        while label is not None and do_label(self.stack[-1].opener) == label:
            self.stack.pop()
        return statement

    def place(self, statement: SourceText, keyword: str, label: int | None) -> None:
        top = self.stack[-1]
        if keyword in _ENDS or keyword == "#if":
            self.open(_ENDS.get(keyword, keyword), statement)
        elif keyword == "module procedure" and self.enclosing.kind != "interface":
            self.open("procedure", statement)
        elif keyword in _DIVIDES or keyword == "#else":
            self.expect(statement, _DIVIDES.get(keyword, ("#if",)))
            statement.outer = top.opener
            top.sections.append(Section(statement))
        elif keyword.startswith(("end", "#endif")) and keyword != "end file":
            kinds = {"end": (*UNITS, "procedure"), "#endif": ("#if",)}
            kinds["end block data"] = "block data", "block"
            self.expect(statement, kinds.get(keyword, (keyword.removeprefix("end "),)))
            self.close(statement)
        elif keyword == "continue" and label is not None and do_label(top.opener) == label:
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
        self.append(block, statement)
        self.stack.append(block)

    def open(self, kind: str, statement: SourceText) -> None:
        self.push(Block(kind, [Section(statement)]), statement)

    def close(self, statement: SourceText) -> None:
        block = self.stack.pop()
        block.closing, statement.outer = statement, block.opener

    def expect(self, statement: SourceText, kinds: tuple[str, ...]) -> None:
        top = self.stack[-1]
        if top.kind in kinds:
            return
        if len(self.stack) == 1:
            raise SourceError(statement.location, f"'{statement.code}' belongs to no open block")
        first = next(top.statements(), statement)
        error = CutBlockError if "#if" in (top.kind, *kinds) else SourceError
        reason = f"'{statement.code}' comes before the end of '{first.code}' (line {first.line})"
        raise error(statement.location, reason)
