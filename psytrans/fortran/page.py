"""The output, a statement at a time. Text that still holds is copied; the rest is laid out anew."""

import re

from psytrans.errors import GenerationError
from psytrans.fortran import layout
from psytrans.psyir.source import SourceFile, SourceText


class Page:
    """Accumulates the text of one file."""

    def __init__(self, file: SourceFile, reformat: bool, wrap_long_lines: bool) -> None:
        self.file, self.reformat, self.wrap_long_lines = file, reformat, wrap_long_lines
        self.chunks: list[str] = []
        #: The last statement, if its line is still open and everything on that line is unchanged.
        self.open_after: SourceText | None = None

    def text(self) -> str:
        return "".join(self.chunks)

    def end_line(self) -> None:
        if self.chunks and not self.chunks[-1].endswith(("\n", "\ufeff")):
            self.chunks[-1] = self.chunks[-1].rstrip("; ") + self.file.newline
        self.open_after = None

    def lines(self, lines: list[str]) -> None:
        self.end_line()
        self.chunks += [line + self.file.newline for line in lines]

    def comment(self, text: str, indent: str) -> None:
        """Add comment lines. Whatever the text holds, it stays a comment."""
        margin = "" if self.file.fixed_form else indent
        self.lines([f"{margin}! {line}".rstrip() for line in text.splitlines()])

    def inline_comment(self, text: str) -> None:
        """Add a comment to the end of the last line."""
        self.end_line()
        line = self.chunks.pop().rstrip("\r\n")
        self.chunks.append(f"{line} ! {' '.join(text.splitlines())}{self.file.newline}")

    def trivia(self, text: str, source_file: SourceFile, columns: int = 0) -> None:
        """Add the user's comments, directives and blank lines."""
        if not text:
            return
        if source_file.fixed_form != self.file.fixed_form:
            text = re.sub(
                r"^[ \t]*!" if self.file.fixed_form else r"^[^\s\0]", "!", text, flags=re.M
            )
        elif columns and not self.file.fixed_form:
            text = layout.shift(text, columns, fixed_form=False)
        self.end_line()
        self.chunks.append(self._with_newlines(text, source_file))

    def _with_newlines(self, text: str, source_file: SourceFile) -> str:
        if source_file.newline == self.file.newline:
            return text
        return re.sub(r"\r?\n", self.file.newline, text)

    def keeps(self, source: SourceText) -> bool:
        """Whether a statement's own text can stand in this file."""
        same_form = source.file.fixed_form == self.file.fixed_form
        if source.is_pinned:
            return same_form or source.keyword.startswith("#")
        return (
            same_form
            and not self.reformat
            and not (self.wrap_long_lines and layout.is_too_long(source))
        )

    def statement(
        self, source: SourceText | None, code: str | None, indent: str, label: int | None
    ) -> None:
        """Add a statement. `code` is None if `source` still says what it should."""
        if source is None:
            assert code is not None
            self.lines(layout.wrap(code, indent, label, self.file))
            return
        continues = source.follows is not None and source.follows is self.open_after
        columns = 0 if source.keyword.startswith("#") else len(indent) - len(source.indent)
        if source.leading:
            self.trivia(source.leading, source.file, columns)
        text = self._old_text(source, code, label, continues, columns)
        if text is None:
            self.rewrite([source], code or source.code, indent, label)
        else:
            if not continues or text is not source.text:
                self.end_line()
            self.chunks.append(self._with_newlines(text, source.file))
            self.open_after = source if text is source.text and not text.endswith("\n") else None
        if source.trailing:
            self.trivia(source.trailing, source.file, columns)

    def _old_text(
        self,
        source: SourceText,
        code: str | None,
        label: int | None,
        continues: bool,
        columns: int,
    ) -> str | None:
        if source.is_pinned:
            if (
                code is None or self.reformat or layout.splice(source, code) is source.text
            ) and self.keeps(source):
                return source.text
            raise GenerationError(
                f"{source.location}: this statement cannot be changed, because preprocessor or "
                "`!$` lines are part of it"
            )
        if label != source.label or not self.keeps(source):
            return None
        text = source.text if code is None else layout.splice(source, code)
        if source.follows:
            return text if continues and text is source.text else None
        if text is not None and columns:
            moved = layout.shift(text, columns, self.file.fixed_form)
            return moved if layout.reads_as(moved, code or source.code, source) else text
        return text

    def rewrite(self, sources: list[SourceText], code: str, indent: str, label: int | None) -> None:
        """Lay out code in place of old statements, and keep their comments."""
        comments = [comment for source in sources for comment in layout.comments_in(source)]
        lines = layout.wrap(code, indent, label, self.file)
        if len(comments) == 1 and not self.file.fixed_form:
            lines[-1] += f" {comments.pop()}"
        margin = "" if self.file.fixed_form else indent
        self.lines([*(margin + comment for comment in comments), *lines])
