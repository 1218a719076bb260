"""Lines such as `# 12 "model.f90"`, by which compilers and debuggers name the user's own lines."""

import re
from collections.abc import Iterator

from psytrans.errors import Location
from psytrans.fortran.groups import split_lines
from psytrans.fortran.line_map import MappedText

#: Stands for the file, where a line serves none of the user's.
GENERATED = "<generated>"

_SENTINEL = r"(?:\$[a-z]*|dir\$)"
_FREE_COMMENT = re.compile(rf"\s*(?:!(?!{_SENTINEL}[\s&])|$)", re.I)
_GOES_ON = re.compile(r"&\s*(?:!.*)?$")
_FIXED_START = re.compile(r"(?=.{5}[ 0])[ \d]{5}. *[^\s!]|[ \d]{0,5}\t\D|[c*!]\$... ", re.I)
_ENDS_BRANCH = re.compile(r"\s*#\s*(?:el|endif)")


def with_line_markers(mapped: MappedText, fixed_form: bool) -> str:
    """The text, with a marker before each statement that would otherwise be misplaced."""
    text = mapped.text.removeprefix("\ufeff")  # It may stand only at the very start.
    lines, marked = split_lines(text), []
    counted: Location | None = None
    starts = map(_FIXED_START.match, lines) if fixed_form else _free_form_starts(lines)
    for number, (line, is_start) in enumerate(zip(lines, starts, strict=True), 1):
        origin = mapped.origin(number) or Location(GENERATED, number)
        # Not every compiler takes a marker inside a statement.
        if origin != counted and (is_start or number == 1):
            marked.append(marker(origin))
            counted = origin
        marked.append(line)
        # The preprocessor may have skipped the markers of that branch.
        is_lost = _ENDS_BRANCH.match(line)
        counted = counted._replace(line=counted.line + 1) if counted and not is_lost else None
    return "".join(marked)


def marker(place: Location) -> str:
    name = re.sub(r'[\\"]', r"\\\g<0>", place.path).replace("\n", " ")
    return f'# {place.line} "{name}"\n'


def _free_form_starts(lines: list[str]) -> Iterator[bool]:
    goes_on = is_spliced = False
    for line in lines:
        is_code = not (is_spliced or _FREE_COMMENT.match(line) or line.lstrip().startswith("#"))
        yield is_code and not goes_on
        if is_code:
            goes_on = bool(_GOES_ON.search(line.rstrip()))
        is_spliced = line.rstrip().endswith("\\")
