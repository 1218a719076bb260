"""--dump: what a tree holds once it has been transformed."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from psytrans.cli.files import write_output
from psytrans.emit.offload import offloads_by_target
from psytrans.psyir import FileContainer


def _kernels(tree: FileContainer) -> Iterator[str]:
    for offloads in offloads_by_target(tree).values():
        for kernel in (launch.kernel for offload in offloads for launch in offload.launches):
            first, last = kernel.lines
            yield f"{kernel.name}  {kernel.path}:{first}" + f"-{last}" * (last > first)
            yield from (f"  {line}" for line in kernel.expression.splitlines())


#: By the names in `flags.DUMPS`.
_LISTINGS: dict[str, Callable[[FileContainer], Iterator[str]]] = {"kernels": _kernels}


def dump(tree: FileContainer, kinds: list[str], file: Path | None) -> None:
    text = "".join(f"{line}\n" for kind in kinds for line in _LISTINGS[kind](tree))
    if file:
        write_output(file, text.encode("utf-8", "surrogateescape"))
    else:
        sys.stderr.write(text)
