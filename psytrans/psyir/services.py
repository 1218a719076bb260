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
    #: For a node or a symbol, what gives the details of all that a view of it shows.
    details_for: Callable[[Any], Callable[[Any], dict[str, Any]]]


def install(services: Services) -> None:
    """Connect the layers. The package does this once, as it is imported."""
    globals()["provider"] = services


def install_details(find: Callable[[Any], Any]) -> None:
    """Connect the debug and JSON views, which need the tools, above even the provider."""
    globals()["details_for"] = find
