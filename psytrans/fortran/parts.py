"""What the statements and blocks of a scope are, as far as that shows without parsing them."""

import re

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt, split_lines
from psytrans.fortran.keywords import SPECIFICATIONS, classify, is_executable
from psytrans.fortran.scanner import scan
from psytrans.fortran.structure import Builder, Part, ungrouped
from psytrans.fortran.variants import read_parts
from psytrans.psyir.source import SourceText
from psytrans.psyir.unknown_sources import is_standard_source

STATEMENT_FUNCTION = re.compile(
    r"([\w$]+)\s*\(((?:\s*[a-z][\w$]*\s*(?:,|(?=\))))*)\s*\)\s*=(.*)", re.I
)
INCLUDES = ("include", "#include")
_SENTINEL = re.compile(r"^(\s*)[!c*]\$", re.I | re.M)
_INCLUDED_NAME = re.compile(r"""include\s*["'<]?([^"'>]*)""", re.I)


def included_name(statement: SourceText) -> str:
    match = _INCLUDED_NAME.search(statement.code)
    return match[1].strip() if match else ""


def included_parts(statement: SourceText, context: str) -> list[Part] | None:
    """What an include line stands for; None if it was not found or does not hold whole blocks."""
    excerpt: Excerpt | None = statement.file.includes.get(statement.line)
    if excerpt is None or statement.keyword not in INCLUDES:
        return None
    if context not in excerpt.readings:
        try:
            excerpt.readings[context] = read_parts(excerpt, Builder.within(context))[0]
        except SourceError:
            excerpt.readings[context] = None
    parts: list[Part] | None = excerpt.readings[context]
    return parts


def leaves(part: Part) -> list[Part]:
    """The part itself, or what it holds if it is an #if group or an include file."""
    found = []
    for item in ungrouped(part):
        inner = included_parts(item, "body") if isinstance(item, SourceText) else None
        found += [item] if inner is None else [leaf for each in inner for leaf in leaves(each)]
    return found


def without_sentinel(line: SourceText) -> SourceText | None:
    """The one statement that a `!$` line is when OpenMP is on."""
    text = _SENTINEL.sub(r"\1  ", line.text)
    try:
        statements, _ = scan(Excerpt(line.file, split_lines(text), line.line))
    except SourceError:
        return None
    if len(statements) != 1 or classify(statements[0], "body"):
        return None
    return statements[0]


def declares(part: Part) -> bool:
    """Whether a part can only stand in a specification part."""
    inner = leaves(part)
    if part.keyword in INCLUDES and any(map(_executes, inner)):
        return False
    return any(map(_is_declaration, inner))


def may_hold_declarations(part: Part) -> bool:
    """Whether a part that was not taken for a declaration could hold one all the same."""
    unseen = (*INCLUDES, "#text")
    return any(leaf.keyword in unseen or _is_declaration(leaf) for leaf in leaves(part))


def _executes(part: Part) -> bool:
    is_function = part.keyword == "=" and STATEMENT_FUNCTION.match(part.code)
    return is_executable(part.keyword) and not is_function


def _is_declaration(part: Part) -> bool:
    if isinstance(part, SourceText):
        part = (without_sentinel(part) if part.keyword == "!$" else None) or part
        if part.keyword in INCLUDES:
            return is_standard_source(included_name(part))
        if not part.keyword:
            texts = [text for name in part.macros[:1] for text in part.file.macro_texts(name)]
            return any(map(_looks_like_declaration, [part.code, *texts]))
    return part.keyword in SPECIFICATIONS


def _looks_like_declaration(code: str) -> bool:
    word = re.match(r"\w*", code.lower())
    is_known = word is not None and word[0] in SPECIFICATIONS | {"double"}
    return is_known or "::" in re.sub(r"\(.*\)", "", code)
