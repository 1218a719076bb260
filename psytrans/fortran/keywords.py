"""Tell what kind of statement a piece of code is, without parsing it."""

import re
from functools import cache

from psytrans.errors import SourceError
from psytrans.fortran.groups import DIVIDING_WORDS
from psytrans.fortran.scanner import code_offsets, significant
from psytrans.fortran.tokens import STRING
from psytrans.psyir.source import SourceText

MAX_BRACKET_DEPTH = 200


def _words(text: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text.split(","))


TYPES = _words("""integer, real, complex, logical, character, double precision, double complex,
    byte, type, class, procedure, enumerator""")
ATTRIBUTES = _words("""allocatable, asynchronous, contiguous, dimension, external, intent,
    intrinsic, optional, parameter, pointer, private, protected, public, save, target, value,
    volatile""")
#: These end a specification part only if no other declaration follows them.
ANYWHERE = _words("data, format, entry, namelist, include, #include, #")
SPECIFICATIONS = TYPES | ATTRIBUTES
SPECIFICATIONS |= _words("""use, import, implicit, common, equivalence, bind, codimension, sequence,
    generic, final, module procedure, interface, abstract interface, derived type, enum""")
UNITS = _words("program, module, submodule, block data, subroutine, function")
_BLOCKS = _words("""program, module, submodule, block data, subroutine, function, procedure, type,
    interface, enum, do, if, where, forall, select, associate, block, critical, team""")
_OTHERS = _words("""contains, else, else if, else where, case, case default, select case,
    select type, select rank, type is, class is, class default, rank, rank default, change team,
    call, return, exit, cycle, continue, go to, assign, pause, stop, error stop, allocate,
    deallocate, nullify, print, read, write, open, close, inquire, rewind, backspace, end file,
    flush, wait, sync all, sync images, sync memory, sync team, lock, unlock, event post,
    event wait, form team, fail image, end""")
_KEYWORDS = {
    word.replace(" ", ""): word
    for word in (SPECIFICATIONS | ANYWHERE | _BLOCKS | _OTHERS | {f"end {w}" for w in _BLOCKS})
    if word not in ("derived type", "select", "team", "subroutine", "function", "#", "#include")
}
#: The one-line forms, whose action is a statement of its own.
ONE_LINE = _words("if, where, forall")
PREFIXES = ("pure", "impure", "elemental", "recursive", "non_recursive", "module")
#: CUDA Fortran and HPF put these before a routine, with a bracketed list.
FOREIGN_PREFIXES = ("attributes", "extrinsic", "launch_bounds")

_NOT_EXECUTABLE = SPECIFICATIONS | ANYWHERE | UNITS | {"", "!$", "contains", "procedure"}

_SIMPLE_ASSIGNMENT = re.compile(r"(?!do)[\w$]+\s*(?:\([^()'\"]*\)\s*)?=[^=>]", re.I)
_ASSIGNMENT = re.compile(r"[\w$]+(?:@|%[\w$]+)*(=>?)(.*)")
_CONSTRUCT_NAME = re.compile(r"([a-z][\w$]*)\s*:(?!:)\s*", re.I)
_TYPE = "integer|real|complex|logical|character|doubleprecision|doublecomplex|type|class"
_PREFIX = "|".join([*PREFIXES, _TYPE, *FOREIGN_PREFIXES])
_HEADER = re.compile(
    rf"((?:(?:{_PREFIX})(?:\*\d+|\*?@)?)*?)"
    r"(subroutine(?=[a-z][\w$]*@?(?:bind@)?$)|function(?=[a-z][\w$]*(?:\*\d+|\*@)?@))"
)
#: In free form, any words may precede a header: they can be macros.
_LOOSE_HEADER = re.compile(r"(?!end\b)[\w$@*\s]*[\s@](subroutine|function)\s+[a-z][\w$@\s]*", re.I)
_GROUP = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
_STRING = re.compile(STRING)
_PREPROCESSOR = {"if": "#if", "ifdef": "#if", "ifndef": "#if", "include": "#include"}
_PREPROCESSOR |= {"endif": "#endif"} | dict.fromkeys(DIVIDING_WORDS, "#else")


@cache
def _keyword_pattern(fixed_form: bool) -> re.Pattern[str]:
    longest_first = sorted(_KEYWORDS.values(), key=lambda word: (-len(word), word))
    words = "|".join(word.replace(" ", r"\s*") for word in longest_first)
    ending = "" if fixed_form else r"(?![a-z_$]|(?<!to)\d)"
    # Without re.A, some letters of other alphabets would pass for i, k and s.
    return re.compile(rf"(?:{words}){ending}", re.I | re.A)


def outline(statement: SourceText, code: str) -> str:
    """The code in lower case with no blanks, with ' for each string and @ for each bracket."""
    return _without_brackets(statement, "".join(_STRING.sub("'", code).lower().split()))


def _without_brackets(statement: SourceText, flat: str) -> str:
    for _ in range(MAX_BRACKET_DEPTH + 1):
        flat, count = _GROUP.subn("@", flat)
        if not count:
            return flat
    raise SourceError(statement.location, f"brackets nest more than {MAX_BRACKET_DEPTH} deep")


def is_executable(keyword: str) -> bool:
    """Whether a statement or block of this kind ends a specification part, or may do."""
    return keyword not in _NOT_EXECUTABLE and not keyword.startswith("#")


def spans_both_parts(keywords: set[str]) -> bool:
    """Whether statements of these kinds run from a specification part into an execution part."""
    return not keywords.isdisjoint(SPECIFICATIONS) and any(map(is_executable, keywords))


def classify(statement: SourceText, context: str) -> SourceText | None:
    """Set a statement's keyword, and put single blanks in and after it in the code.

    `context` is "file", "contains" (also inside an interface block) or "body". A one-line IF,
    WHERE or FORALL is cut in two, and the action is returned.
    """
    code = statement.code
    if statement.keyword == "#":
        word = re.match(r"#\s*(\w*)", code)
        statement.keyword = _PREPROCESSOR.get(word[1], "#") if word else "#"
    elif not statement.keyword:
        if len(code) > 2 * MAX_BRACKET_DEPTH:
            outline(statement, code)
        statement.keyword = "=" if _SIMPLE_ASSIGNMENT.match(code) else _keyword(statement, context)
    return _split_action(statement) if statement.keyword in ONE_LINE else None


def _keyword(statement: SourceText, context: str) -> str:
    code, fixed_form = statement.code, statement.file.fixed_form
    named = _CONSTRUCT_NAME.match(code)
    prefix, code = (named[0], code[named.end() :]) if named else ("", code)
    flat = outline(statement, code)
    assignment = _ASSIGNMENT.match(flat)
    is_do = assignment and flat.startswith("do") and "," in assignment[2]
    if assignment and not is_do:
        return assignment[1]
    if context != "body" and (unit := _unit_keyword(statement, flat, context)):
        return unit
    match = _keyword_pattern(fixed_form).match(code)
    if match is None:
        return "" if code else "continue"
    keyword, length = _KEYWORDS["".join(match[0].lower().split())], match.end()
    if keyword == "module procedure" and context == "file":
        keyword, length = "module", len("module")
    if is_do and keyword != "do":
        keyword, length = "do", len("do")
    letters = iter("".join(code[:length].split()))
    spaced = "".join(letter if letter == " " else next(letters) for letter in keyword)
    statement.code = f"{prefix}{spaced} {code[length:].lstrip()}".rstrip()
    statement.construct_name = named[1] if named else None
    return _refine(keyword, flat[len(keyword.replace(" ", "")) :])


def _refine(keyword: str, rest: str) -> str:
    """Tell apart the statements that start with the same word."""
    if keyword == "if" and re.fullmatch(r"@\d{1,5},\d{1,5},\d{1,5}", rest):
        return "arithmetic if"
    if keyword in ONE_LINE:
        is_block = rest == ("@then" if keyword == "if" else "@")
        return f"{keyword} block" if is_block else keyword if re.match("@.", rest) else ""
    if keyword == "type" and not rest.startswith(("@", "*")):
        return "derived type"
    return "" if keyword in ("end", "contains", "block", "continue") and rest else keyword


def _unit_keyword(statement: SourceText, flat: str, context: str) -> str | None:
    header = _HEADER.match(flat)
    if (context == "file" and flat.startswith("module")) or re.search(r"[][()]", flat):
        return None
    if header is None:
        loose = _LOOSE_HEADER.fullmatch(_without_brackets(statement, statement.code))
        return loose[1].lower() if loose else None
    if statement.file.fixed_form:
        statement.code = _respace(statement.code, header[1] + header[2])
    return header[2] if re.search(rf"\b{header[2]}\b", statement.code, re.I) else None


def _respace(code: str, flat_prefix: str) -> str:
    """Put blanks between the words that start a fixed-form header."""
    words, at = [], 0
    for word in re.findall(rf"{_PREFIX}|subroutine|function|\*\d+|.", flat_prefix):
        stop = _group_end(code, at) if word == "@" else at + len(word)
        words.append(re.sub(r"(?i)^(double)", r"\1 ", code[at:stop]))
        at = stop
    return " ".join([*words, code[at:]])


def _group_end(code: str, start: int) -> int:
    """The offset after the first bracketed group at or beyond `start`."""
    depth = 0
    for mark in re.compile(rf"{STRING}|[()]").finditer(code, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return len(code)


def _split_action(statement: SourceText) -> SourceText:
    code, text = statement.code, statement.text
    end = _group_end(code, 0)
    cut = code_offsets(statement)[significant(code[:end])]
    spans = tuple((max(a, cut) - cut, b - cut) for a, b in statement.spans if b > cut)
    line = statement.line + text.count("\n", 0, cut)
    action = SourceText(statement.file, line, text[cut:], code[end:].lstrip(), spans)
    action.follows, action.is_pinned = statement, statement.is_pinned
    action.trailing, statement.trailing = statement.trailing, ""
    action.successor, statement.successor = statement.successor, action
    statement.spans = tuple((a, min(b, cut)) for a, b in statement.spans if a <= cut)
    statement.text, statement.code = text[:cut], code[:end]
    return action


def after_keyword(statement: SourceText) -> str:
    """A statement's code, without its construct name and its keyword."""
    code = statement.code
    if statement.construct_name:
        code = code.partition(":")[2].lstrip()
    keyword = statement.keyword
    if keyword in ("", "=", "=>", "!$", "subroutine", "function"):
        return code
    written = {"derived type": "type", "arithmetic if": "if"}.get(keyword, keyword)
    if keyword.removesuffix(" block") in ONE_LINE:
        written = keyword.removesuffix(" block")
    return code[len(written) :].lstrip()
