"""Follow a file's directives: track macros, settle #if groups, and find include files.

Nothing is expanded. What cannot be settled stays in the text, and becomes part of the tree.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from psytrans.errors import SourceError
from psytrans.fortran import inert
from psytrans.fortran.conditions import Macros
from psytrans.fortran.files import check_is_text, read_text
from psytrans.fortran.groups import CppLine, Excerpt, IfGroup, nest_cpp_lines, split_lines

MAX_INCLUDE_DEPTH = 50
MAX_INCLUDED_LINES = 2_000_000

_DEFINITION = re.compile(r"(\w+)(\([^)]*\))?(.*)", re.S)
_INCLUDED_NAME = re.compile(r"""["'<]([^"'>]+)["'>]""")
_NAME = re.compile(r"\b(?!defined\b)[A-Za-z_]\w*")
_BUILT_IN = re.compile(r"__(?:FILE|LINE|DATE|TIME|VERSION)__")
_C_COMMENT = re.compile(r"^[ \t]*/\*(?:[^*]|\*(?!/))*+\*/[ \t\r]*$", re.M)


class Preprocessor:
    """Prepares one file, and all that it includes, for the scanner."""

    def __init__(self, include_dirs: Sequence[Path], defines: Mapping[str, str | None]) -> None:
        self.include_dirs, self.defines = include_dirs, defines
        #: The include files found so far.
        self.files: set[Path] = set()
        #: Whether the file of an #include was not found, so that any name may be a macro.
        self.missed_header = False
        self._including: list[Path] = []
        self._lines_included = 0
        #: The files of INCLUDE lines. They see no macros, so one reading serves for all.
        self._fortran_includes: dict[Path, Excerpt] = {}

    def prepare(self, excerpt: Excerpt) -> None:
        """Make the dead lines inert, and fill in the file's `macros` and `includes`."""
        macros = Macros()
        for name, body in self.defines.items():
            if body is None:
                macros.undefine(name)
            else:
                self._define(excerpt, f"{name} {body}", macros)
        self._follow_file(excerpt, macros)

    def _follow_file(self, excerpt: Excerpt, macros: Macros) -> None:
        text = excerpt.text
        if "#" in text or Path(excerpt.file.path).suffix.isupper():
            _set_c_comments_aside(excerpt, text)
            for name in _BUILT_IN.findall(text):
                excerpt.file.macros.setdefault(name, [])
        if "#" in text or "include" in text.lower():
            self._including.append(Path(excerpt.file.path))
            self._follow(excerpt, nest_cpp_lines(excerpt), macros)
            self._including.pop()

    def _follow(self, excerpt: Excerpt, items: list[CppLine | IfGroup], macros: Macros) -> None:
        for item in items:
            if isinstance(item, IfGroup):
                self._group(excerpt, item, macros)
            elif item.word == "define":
                self._define(excerpt, item.rest, macros)
            elif item.word == "undef":
                macros.undefine(name := re.split(r"\W", item.rest)[0])
                # Code that tests it may not be moved past this line, as if it gave it a text.
                excerpt.file.macros[name] = excerpt.file.macros.get(name) or [""]
            elif item.word.lower() == "include":
                self._include(excerpt, item, macros)

    def _define(self, excerpt: Excerpt, text: str, macros: Macros) -> None:
        if definition := _DEFINITION.match(text):
            name, parameters, body = definition.groups()
            macros.define(name, None if parameters else body)
            excerpt.file.macros.setdefault(name, []).append(body.strip())

    def _group(self, excerpt: Excerpt, group: IfGroup, macros: Macros) -> None:
        outcomes = group.outcomes(macros)
        if len(outcomes) == 1:
            inert.settle(excerpt, group, *outcomes)
        else:
            # A macro that a condition tests may stand in the code too, as in `real :: a(N)`.
            for directive in group.directives[:-1]:
                for name in _NAME.findall(directive.rest if directive.word != "else" else ""):
                    if macros.truth(("defined", name)) is not False:
                        excerpt.file.macros.setdefault(name, [])
        for branch, body in enumerate(group.bodies):
            if branch in outcomes:
                self._follow(excerpt, body, outcomes[branch])
            elif len(outcomes) > 1:
                inert.set_aside(excerpt, group.body_lines(branch))
        macros.join(list(outcomes.values()))

    def _include(self, excerpt: Excerpt, directive: CppLine, macros: Macros) -> None:
        line, is_fortran = directive.lines.start, directive.word == "INCLUDE"
        path = self._find(excerpt, directive)
        if path is None:
            if not is_fortran:
                # It could define anything. Only the command line is taken at its word.
                macros.reopen_all_but(self.defines)
                self.missed_header = True
            return
        self._check_limits(excerpt, directive, path)
        included = self._fortran_includes.get(path) if is_fortran else None
        if included is None:
            text = read_text(path)
            check_is_text(text, str(path))
            file = replace(excerpt.file, path=str(path), includes={}, origins=())
            included = Excerpt(file, split_lines(text))
            self.files.add(path)
            self._lines_included += len(included.lines) + 100
            self._follow_file(included, Macros() if is_fortran else macros)
            if is_fortran:
                self._fortran_includes[path] = included
        excerpt.file.includes[line] = included

    def _find(self, excerpt: Excerpt, directive: CppLine) -> Path | None:
        name = _INCLUDED_NAME.match(directive.rest)
        if name is None:
            return None
        # Text with no file has no folder, and `#include <name>` does not look in it.
        is_beside = not (excerpt.file.path.startswith("<") or directive.rest.startswith("<"))
        own = [self._including[-1].parent] if is_beside else []
        # gfortran looks for a nested INCLUDE beside the main file.
        beside = [self._including[0].parent] if own and directive.word == "INCLUDE" else []
        folders = [*beside, *self.include_dirs, *own] if beside else [*own, *self.include_dirs]
        # Unlike Path.is_file, this does not raise if a name is too long or a folder is closed.
        return next(filter(os.path.isfile, (folder / name[1] for folder in folders)), None)

    def _check_limits(self, excerpt: Excerpt, directive: CppLine, path: Path) -> None:
        place = excerpt.file.location(directive.lines.start)
        # An include guard ends a cycle on its second round.
        rounds = [other for other in self._including if other.resolve() == path.resolve()]
        if len(rounds) > (directive.word != "INCLUDE"):
            raise SourceError(place, f"'{path.name}' ends up including itself")
        if len(self._including) > MAX_INCLUDE_DEPTH:
            raise SourceError(place, f"include files nest more than {MAX_INCLUDE_DEPTH} deep")
        if self._lines_included > MAX_INCLUDED_LINES:
            raise SourceError(place, f"more than {MAX_INCLUDED_LINES:,} lines are included")


def _set_c_comments_aside(excerpt: Excerpt, text: str) -> None:
    number, counted = excerpt.first, 0
    for comment in _C_COMMENT.finditer(text) if "*/" in text else ():
        number += text.count("\n", counted, comment.start())
        counted = comment.start()
        inert.set_aside(excerpt, range(number, number + comment[0].count("\n") + 1))
