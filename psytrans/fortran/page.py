"""The output, a statement at a time. Text that still holds is copied; the rest is laid out anew."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from psytrans.errors import GenerationError
from psytrans.fortran import inert, layout
from psytrans.fortran.directive_text import in_other_form, with_new_names
from psytrans.fortran.groups import split_lines
from psytrans.fortran.keywords import UNITS
from psytrans.fortran.line_map import Portion, Tracer
from psytrans.psyir import Node
from psytrans.psyir.source import DIRECTIVE_LINE, SourceFile, SourceText

_NEEDS_ITS_STATEMENT = re.compile(r"\S\$(?:omp|acc)[\s\w]*?\b(?:do|loop|simd|atomic)\b", re.I)


class Page:
    """Accumulates the text of one file."""

    def __init__(self, file: SourceFile, reformat: bool, wrap_long_lines: bool) -> None:
        self.file, self.reformat, self.wrap_long_lines = file, reformat, wrap_long_lines
        self.chunks: list[str] = []
        #: Whether this is a part of a tree, for a person to read, so that anything may stand.
        self.is_for_display = False
        #: The scope being written, whose symbols the user's directives name.
        self.scope: Any = None
        #: The last statement, if its line is still open and everything on that line is unchanged.
        self._open_after: SourceText | None = None
        #: The user's statements so far, and the chunk that follows each.
        self._written: set[SourceText] = set()
        self._ends: list[tuple[SourceText, int]] = []
        #: Those that have turned out to be gone.
        self._removed: set[SourceText] = set()
        #: A statement whose leading lines have been written ahead of it.
        self._led: SourceText | None = None
        #: The last `#endif`, if nothing has been written since.
        self._endif: SourceText | None = None
        #: What new lines are written for, and who is told so, if a map of the lines is wanted.
        self.subject: Node | None = None
        self.tracer: Tracer | None = None

    def _add(self, text: str, source: SourceText | None, part: Portion) -> None:
        if self.tracer:
            is_unowned = source is None and part != "new"
            self.tracer.mark(len(self.chunks), None if is_unowned else source or self.subject, part)
        self.chunks.append(text)

    def take(self, start: int = 0, keep_comments: bool = True) -> str:
        """Remove the text from a chunk on. The comments of removed statements are put back."""
        while self._ends and self._ends[-1][1] > start:
            source, end = self._ends.pop()
            successor = source.successor
            if keep_comments and successor and successor not in self._written:
                if source.file is self.file and self.chunks[end - 1].endswith("\n"):
                    self.chunks[end - 1] += "".join(self._orphaned_comments(source))
        if self.tracer:
            self.tracer.take(self.chunks, start)
        text = "".join(self.chunks[start:])
        del self.chunks[start:]
        self._open_after = None
        return text

    def _orphaned_comments(self, survivor: SourceText) -> Iterator[str]:
        """The comments of the statements after this one that are gone. A unit's go with it."""
        gone = survivor.successor
        while gone and gone not in self._written and gone not in self._removed:
            is_outermost = gone is survivor.successor or gone.outer in self._written
            if is_outermost and gone.keyword not in UNITS:
                lines = [n for n in split_lines(gone.leading) if not DIRECTIVE_LINE.match(n)]
                yield from lines if "".join(lines).strip() else ()
                for comment in () if gone.is_pinned else layout.comments_in(gone):
                    yield self._margin(gone.indent) + comment + self.file.newline
            self._removed.add(gone)
            gone = gone.successor

    # New text

    def end_line(self) -> None:
        if self.chunks and not self.chunks[-1].endswith(("\n", "\ufeff")):
            self.chunks[-1] = self.chunks[-1].rstrip("; ") + self.file.newline
        self._open_after = None

    def lines(self, lines: list[str], instead_of: SourceText | None = None) -> None:
        self.end_line()
        for line in lines:
            self._add(line + self.file.newline, instead_of, "new")

    def comment(self, text: str, indent: str) -> None:
        """Add comment lines."""
        self.lines([self._margin(indent) + _as_comment(line) for line in text.splitlines()])

    def inline_comment(self, text: str) -> None:
        """Add a comment to the end of the last line."""
        self.end_line()
        comment = _as_comment(" ".join(text.splitlines()))
        self.chunks[-1] = f"{self.chunks[-1].rstrip()} {comment}{self.file.newline}"

    def _margin(self, indent: str) -> str:
        return "" if self.file.fixed_form else indent

    # The user's text

    def verbatim(self, text: str, part: Portion = "trailing") -> None:
        """Add whole lines of this file, or the rest of the last one."""
        if text.strip("\x1a \t") or self._open_after is None:
            self.trivia(text, None, part)
        else:
            self._add(text, None, part)

    def lead(self, source: SourceText, indent: str) -> None:
        """Add the lines before a statement that will be the next of the user's to be written."""
        if source.leading and source is not self._led:
            self.trivia(source.leading, source, "leading", self._shift(source, indent))
        self._led = source

    def trivia(
        self, text: str, owner: SourceText | None, part: Portion, shift: layout.Shift | None = None
    ) -> None:
        """Add the user's comments, directives and blank lines."""
        file = owner.file if owner else self.file
        text = self._imported(text, file)
        if not text:
            return
        if self.scope is not None and "$" in text:
            new_names = self.scope.symbol_table.new_names()
            if new_names or self._wraps(file):
                text = with_new_names(text, new_names, file, self._wraps(file))
        if not file.has_form_of(self.file):
            text = in_other_form(text, file, self.file)
        elif shift and not self.file.fixed_form:
            text = layout.shifted(text, shift, fixed_form=False)
        self.end_line()
        self._add(text, owner, part)

    def _wraps(self, file: SourceFile) -> bool:
        """Whether a file's long lines are wrapped. Another file's flags do not hold here."""
        return self.wrap_long_lines or file is not self.file

    def _imported(self, text: str, file: SourceFile) -> str:
        """Text without what held only in the file that it came from."""
        if file is self.file:
            return text
        return re.sub(r"\r?\n", self.file.newline, inert.without_inert(text).lstrip("\ufeff"))

    def _shift(self, source: SourceText, indent: str) -> layout.Shift | None:
        if source.follows or source.is_pinned:
            return None
        own = source.indent
        return None if own == indent else layout.Shift(own, indent)

    def has_written(self, source: SourceText) -> bool:
        return source in self._written

    def keeps(self, source: SourceText) -> bool:
        """Whether a statement's own text can stand in this file."""
        same_form = source.file.has_form_of(self.file)
        if source.is_pinned:
            return same_form or source.keyword.startswith("#") or self.is_for_display
        if self.reformat or (self._wraps(source.file) and layout.is_too_long(source)):
            # Blanks matter to cpp, and in free form nothing marks where a Hollerith field ends.
            is_counted = source.keyword == "format" and re.search(r"(?i)\dh", source.code)
            return same_form and bool(source.macros or (is_counted and not self.file.fixed_form))
        return same_form

    def statement(
        self, source: SourceText | None, code: str | None, indent: str, label: int | None
    ) -> None:
        """Add a statement. `code` is None if `source` still says what it should."""
        self._check_follows_directive(source)
        if source is None:
            assert code is not None
            self.lines(layout.wrap(code, indent, label, self.file))
            return
        self.lead(source, indent)
        continues = source.follows is not None and source.follows is self._open_after
        shift = self._shift(source, indent)
        text = self._old_text(source, code, label, continues, shift)
        if text is None:
            self._rewrite([source], code or source.code, indent, label)
        else:
            if not continues:
                self.end_line()
            self._add(self._imported(text, source.file), source, "text")
            self._open_after = source if text is source.text and not text.endswith("\n") else None
        self._close([source], shift)

    def _check_follows_directive(self, source: SourceText | None) -> None:
        """A directive in an #if group cannot move with the statement that it is meant for."""
        endif, self._endif = self._endif, source if source and source.keyword == "#endif" else None
        meant = endif.successor if endif and not self.is_for_display else None
        if meant is None or (source and source.guarded_before == meant.guarded_before):
            return
        for line in filter(_NEEDS_ITS_STATEMENT.match, meant.guarded_before):
            reason = f"this statement must stay right after the #if group that holds '{line}'"
            raise GenerationError(f"{meant.location}: {reason}")

    def copy(self, sources: Iterable[SourceText]) -> None:
        """Add the statements of a whole unit of this file, which nothing has changed."""
        for source in sources:
            if source.follows is None or source.follows is not self._open_after:
                self.end_line()
            self._add(source.leading + source.text + source.trailing, source, "whole")
            self._open_after = None if source.text.endswith("\n") else source
            self._written.add(source)
        self._ends.append((source, len(self.chunks)))

    def one_line(
        self,
        pieces: list[SourceText],
        whole: SourceText | None,
        code: str | None,
        indent: str,
        label: int | None,
    ) -> None:
        """Add a statement that was read in pieces. `whole` is their text, if all are still here."""
        if whole is None:
            assert code is not None
            self.lead(pieces[0], indent)
            self._rewrite(pieces, code, indent, label)
            self._close(pieces, None)
            return
        self._led = whole if self._led is pieces[0] else self._led
        self.statement(whole, code, indent, label)
        self._open_after = self._open_after and pieces[-1]
        self._written.update(pieces)
        self._ends[-1] = pieces[-1], len(self.chunks)

    def _close(self, sources: list[SourceText], shift: layout.Shift | None) -> None:
        for source in sources:
            if source.trailing:
                self.trivia(source.trailing, source, "trailing", shift)
            self._written.add(source)
            self._ends.append((source, len(self.chunks)))
        self._led = None

    def _old_text(
        self,
        source: SourceText,
        code: str | None,
        label: int | None,
        continues: bool,
        shift: layout.Shift | None,
    ) -> str | None:
        """The statement's own text, brought up to date; None if it must be laid out anew."""
        if label != source.label or not self.keeps(source):
            return None
        text = source.text if code is None else layout.splice(source, code)
        if source.is_pinned or source.follows:
            is_placed = (
                continues or not source.follows or (source.is_pinned and not self.file.fixed_form)
            )
            return text if text is source.text and is_placed else None
        if text is not None and shift:
            moved = layout.shifted(text, shift, self.file.fixed_form)
            return moved if layout.reads_as(moved, code or source.code, source) else text
        return text

    def _rewrite(
        self, sources: list[SourceText], code: str, indent: str, label: int | None
    ) -> None:
        """Lay out code in place of old statements, and keep their comments."""
        pinned = next((source for source in sources if source.is_pinned), None)
        if pinned and not self.is_for_display:
            raise GenerationError(
                f"{pinned.location}: this statement cannot be changed, because preprocessor or "
                "`!$` lines are part of it"
            )
        comments = [comment for source in sources for comment in layout.comments_in(source)]
        lines = layout.wrap(code, indent, label, self.file)
        if len(comments) == 1 and not self.file.fixed_form:
            lines[-1] += f" {comments.pop()}"
        self.lines([*(self._margin(indent) + comment for comment in comments), *lines], sources[0])


def _as_comment(text: str) -> str:
    """One comment line that stays a comment whatever it holds, even to cpp."""
    comment = f"! {text}".replace("/*", "/ *").replace(inert.INERT, " ").rstrip()
    return f"{comment} !" if comment.endswith("\\") else comment
