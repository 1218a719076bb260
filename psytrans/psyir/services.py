"""What nodes need from the layers above, which they cannot import."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol


class Pending(Protocol):
    """Text that has not been parsed yet."""

    def mentions(self, name: str) -> bool:
        """Whether the lower-case name may occur in the text."""

    @property
    def expand(self) -> Callable[[Any], object]:
        """Parses the text and fills the node that it is given."""


class Services(Protocol):
    """Printing, analysis and the log, behind the node methods that scripts expect."""

    def text(self, node: Any) -> str: ...
    def datatype(self, expression: Any) -> Any: ...
    def kind(self, datatype: Any) -> int | None: ...
    def callees(self, call: Any) -> list[Any]: ...
    def accesses(self, node: Any) -> Any: ...
    def address(self, node: Any) -> str: ...
    def find(self, tree: Any, address: str) -> Any: ...
    def edited(self, owner: Any) -> None: ...


if TYPE_CHECKING:
    provider: Services


def install(services: Services) -> None:
    """Connect the layers. The package does this once, as it is imported."""
    globals()["provider"] = services
