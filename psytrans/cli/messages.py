"""What the user is told about an error, which depends on whose fault it is."""

import errno
import traceback
from pathlib import Path
from traceback import FrameSummary

import psytrans
from psytrans.compat import MissingNameError
from psytrans.errors import InternalError, PsytransError, did_you_mean
from psytrans.tools.script import ended_early, is_installed

_PACKAGE = Path(psytrans.__file__).parent
_MAX_SCRIPT_FRAMES = 6
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def describe(error: BaseException, source: Path | None = None) -> str:
    """The message for an error. `source` is the Fortran file that was being worked on."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not _is_library(frame)]
    script = [frame for frame in frames if not _is_ours(frame)][::-1]
    if isinstance(error, MissingNameError) and script:
        return f"{_place(script[0])}: {error}"
    if script and script[0] is frames[-1] and (lacking := _lacking_attribute(error)):
        return f"{_place(script[0])}: {lacking}"
    trail = [_quote(frame) for frame in script[:_MAX_SCRIPT_FRAMES]]
    if source and script:
        trail.append(f"{source}: was not transformed")
    if isinstance(error, PsytransError):
        return "\n".join([str(error), *trail])
    if script and _is_fault_of_script(error, frames):
        return "\n".join([_summary(error), *trail])
    if isinstance(error, OSError) and error.strerror:
        return _from_system(error)
    return (
        "".join(traceback.format_exception(error))
        + f"{source or 'psytrans'}: internal error. This is a fault in psytrans "
        + f"{psytrans.__version__}; please report it with the lines above."
    )


def _from_system(error: OSError) -> str:
    if error.errno in _NO_ROOM and not error.filename:
        return f"psytrans: output, or a work file under TMPDIR, cannot be written: {error.strerror}"
    return f"{error.filename or 'psytrans'}: {error.strerror}"


def _is_ours(frame: FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(_PACKAGE)


def _is_library(frame: FrameSummary) -> bool:
    is_foreign = frame.filename.startswith("<") or is_installed(Path(frame.filename))
    return is_foreign and not _is_ours(frame)


def _is_fault_of_script(error: BaseException, frames: list[FrameSummary]) -> bool:
    """Whether it arose in the script, or psytrans turned down what the script handed it."""
    if not _is_ours(frames[-1]):
        return True
    is_deliberate = (frames[-1].line or "").startswith("raise ")
    return not isinstance(error, InternalError) and (is_deliberate or not _is_ours(frames[-2]))


def _lacking_attribute(error: BaseException) -> str:
    """The message if the error is that one of psytrans's classes has no such attribute."""
    if not isinstance(error, AttributeError) or not error.name:
        return ""
    owner = error.obj if isinstance(error.obj, type) else type(error.obj)
    if not owner.__module__.startswith("psytrans."):
        return ""
    guess = did_you_mean(error.name, dir(error.obj), 0.85)
    return f"psytrans's {owner.__name__} has no '{error.name}'.{guess}"


def _summary(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return ended_early(error)
    return "".join(traceback.format_exception_only(error)).rstrip()


def _place(frame: FrameSummary) -> str:
    return f"{frame.filename}:{frame.lineno}"


def _quote(frame: FrameSummary) -> str:
    inside = "the script" if frame.name.startswith("<") else f"{frame.name}()"
    return f"{_place(frame)}: in {inside}\n{frame.lineno:5} | {frame.line}"
