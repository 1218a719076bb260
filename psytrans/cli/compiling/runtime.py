"""The runtime for --opencl output, compiled once for each compiler and kept in the cache."""

import fcntl
import mmap
import os
from hashlib import sha256
from pathlib import Path

from psytrans.cli.compiling.line import CompileLine, output_of, run
from psytrans.errors import PsytransError

RUNTIME = "psytrans_runtime"
_LIBRARY = f"lib{RUNTIME}.a"


def runtime_folder(compiler: tuple[str, ...]) -> Path:
    """The folder of the runtime's module files and library."""
    # These take time to load, and a build without kernels does without them.
    from platformdirs import user_cache_path

    from psytrans.opencl.fortran_program import runtime_source

    source = runtime_source().encode()
    version = run([*compiler, "--version"], capture_output=True).stdout
    digest = sha256(ascii(compiler).encode() + version + source).hexdigest()[:16]
    cache = Path(os.environ.get("PSYTRANS_CACHE_DIR") or user_cache_path("psytrans"))
    folder = cache.absolute() / f"runtime-{digest}"
    try:
        if not (folder / _LIBRARY).exists():
            _build(compiler, source, folder)
    except OSError as error:
        reason = f"the runtime cannot be built here: {error.strerror}; set PSYTRANS_CACHE_DIR"
        raise PsytransError(f"{folder}: {reason}") from None
    return folder


def _build(compiler: tuple[str, ...], source: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / _LIBRARY).exists():
            return
        (folder / "runtime.f90").write_bytes(source)
        output_of([*compiler, "-O2", "-fPIC", "-c", "runtime.f90"], folder)
        (folder / "draft.a").unlink(missing_ok=True)
        output_of(["ar", "rcs", "draft.a", "runtime.o"], folder)
        (folder / "draft.a").replace(folder / _LIBRARY)


def link_flags(line: CompileLine) -> list[str]:
    """What a link needs besides, if one of its objects or static libraries uses the runtime."""
    names = [name[1:] if name[:1] == ":" else f"lib{name}.a" for name in line.values("-l")]
    libraries = [folder / name for folder in line.paths("-L") for name in names]
    passed = [Path(word) for value in line.values("-Wl,", "-Xlinker") for word in value.split(",")]
    if not any(map(_uses_runtime, [*line.paths("input"), *libraries, *passed])):
        return []
    return [str(runtime_folder(line.compiler) / _LIBRARY), "-lOpenCL"]


def _uses_runtime(path: Path) -> bool:
    if ".so" in path.suffixes:
        return False  # It was linked with its own.
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(RUNTIME.encode()) >= 0
    except (OSError, ValueError):  # It is missing or empty, which the linker will say.
        return False
