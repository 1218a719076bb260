"""Names for generated code. Whatever the user's names are, these are legal in C and Python."""

import re


class Namer:
    """Gives out names that are all different.

    A name from the user's program ends in an underscore, which no keyword or built-in does.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def fresh(self, stem: str, suffix: str = "") -> str:
        """`stem`, or `stem_2` and so on, with no double underscore before the suffix."""
        stem = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")[:48].rstrip("_")
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        name, number = stem + suffix, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}{suffix}"
        self._taken.add(name)
        return name

    def user(self, stem: str) -> str:
        return self.fresh(stem, "_")
