"""From lines to nested blocks, even where an #if group cuts through a statement or a block.

The least region around such a group is read once for each branch, as if the group enclosed it:

    #ifdef A                 #ifdef A
    do i = 1, 9              do i = 1, 9; x = 1; end do
    #else             ->     #else
    do i = 1, 3              do i = 1, 3; x = 1; end do
    #endif                   #endif
    x = 1; end do

The tree so holds an ordinary group. The writer folds these variants back into one text.
"""

from dataclasses import replace

from psytrans.errors import SourceError
from psytrans.fortran import inert
from psytrans.fortran.conditions import Macros
from psytrans.fortran.groups import CppLine, Excerpt, IfGroup, flattened, nest_cpp_lines
from psytrans.fortran.regions import Region, cut_regions
from psytrans.fortran.scanner import scan
from psytrans.fortran.structure import Block, Builder, Part, Section, first_statement
from psytrans.psyir.source import SourceText

#: No line is read more often than this. A region that would need more stays text.
MAX_VARIANTS = 16
_CHANGES_MACROS = ("define", "undef", "include")


def read_parts(excerpt: Excerpt, builder: Builder, copies: int = 1) -> tuple[list[Part], str]:
    """The blocks and statements of an excerpt, and the text after the last one."""
    statements, tail = scan(excerpt)
    fault = None
    if not any(statement.is_pinned and not statement.keyword for statement in statements):
        try:
            return builder.fork().nest(statements), tail
        except SourceError as error:
            fault = error
    regions = cut_regions(excerpt, builder)
    if fault and not regions:
        raise fault
    builder, start = builder.fork(), excerpt.first
    for region in regions:
        statements, between = scan(excerpt.cut(range(start, region.lines.start)))
        builder.extend(statements)
        part = _read_region(excerpt, region, builder, copies)
        first = first_statement(part)
        first.leading, start = between, region.lines.stop
        builder.append(part, first)
    statements, tail = scan(excerpt.cut(range(start, excerpt.numbers.stop)))
    return builder.nest(statements), tail


def as_text(excerpt: Excerpt) -> SourceText:
    """Lines that are not understood, as one statement that can be neither analysed nor edited."""
    text = excerpt.text
    code = " ".join(inert.without_inert(text).split())
    return SourceText(
        excerpt.file, excerpt.first, text, code, ((0, 0),), keyword="#text", is_pinned=True
    )


def _read_region(whole: Excerpt, region: Region, builder: Builder, copies: int) -> Part:
    excerpt = whole.cut(region.lines)
    items = list(flattened(nest_cpp_lines(excerpt)))
    at = next(at for at, item in enumerate(items) if item.lines.start == region.group)
    group = items[at]
    assert isinstance(group, IfGroup)
    outcomes = group.outcomes(Macros(), whole=True)
    copies *= len(outcomes)
    if copies > MAX_VARIANTS or len(outcomes) == 1:
        return as_text(excerpt)
    choices = {group: list(outcomes), **_decided(items[at + 1 :], group, list(outcomes.values()))}
    can_hoist = not any(isinstance(i, CppLine) and i.word in _CHANGES_MACROS for i in items[:at])

    sections, faults, tail = [], [], ""
    for nth, branch in enumerate(outcomes):
        variant = excerpt.cut(excerpt.numbers)
        for settled, branches in choices.items():
            inert.settle(variant, settled, branches[nth], copies)
        word = "else" if nth == len(outcomes) - 1 else "elif" if nth else "if"
        opener = _hoisted(excerpt, group.directives[branch], word, can_hoist, copies, tail)
        try:
            parts, tail = read_parts(variant, builder, copies)
        except SourceError as fault:
            # Conditions often exclude one another in ways that only the build knows.
            faults.append(fault)
            parts, tail = [as_text(variant)], ""
        sections.append(Section(opener, parts))
    if len(faults) == len(outcomes):
        raise faults[0]
    closing = _hoisted(excerpt, group.directives[-1], "endif", can_hoist, copies, tail)
    return Block("#if", sections, closing)


def _decided(
    later: list[CppLine | IfGroup], first: IfGroup, settings: list[Macros]
) -> dict[IfGroup, list[int]]:
    """The later groups that each of these settings decides, with the branch that each takes."""
    decided, stop = {}, first.lines.stop
    for item in later:
        if isinstance(item, CppLine):
            if item.word in _CHANGES_MACROS:
                break
        elif item.lines.start >= stop:
            outcomes = [list(item.outcomes(macros)) for macros in settings]
            if all(len(branches) == 1 for branches in outcomes):
                decided[item], stop = [branches[0] for branches in outcomes], item.lines.stop
    return decided


def _hoisted(
    excerpt: Excerpt, directive: CppLine, word: str, can_hoist: bool, layer: int, leading: str
) -> SourceText:
    """A directive of the group that encloses the variants. It has no text if it cannot stand
    there, because macros change between that place and its own."""
    test = directive.rest
    if directive.word.endswith("def"):
        test = f"{'!' * directive.word.endswith('ndef')}defined({test.split()[0] if test else ''})"
    code = f"#{word} {test}" if word in ("if", "elif") else f"#{word}"
    if word == "if" and directive.word.startswith("if"):
        code = f"#{directive.word} {directive.rest}"
    text = code + excerpt.file.newline if can_hoist else ""
    keyword = "#else" if word == "elif" else f"#{word}"
    source = SourceText(excerpt.file, directive.lines.start, text, code, ((0, len(text)),))
    return replace(source, keyword=keyword, leading=leading, is_pinned=True, variant_layer=layer)
