"""The effects analysis in the form that scripts ask for: `node.reference_accesses()`."""

from enum import Enum
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis.accesses import Mode
from psytrans.analysis.aliases import STAND_INS
from psytrans.analysis.effects import effects_of


class AccessType(Enum):
    """How a variable is used. One that may be reallocated counts as written."""

    READ = "read"
    WRITE = "write"
    INQUIRY = "inquiry"

    @classmethod
    def all_read_accesses(cls) -> list["AccessType"]:
        return [cls.READ]

    @classmethod
    def all_write_accesses(cls) -> list["AccessType"]:
        return [cls.WRITE]


class AccessInfo(NamedTuple):
    """One use of a variable. The node is the reference, or the loop or call that makes the use."""

    access_type: AccessType
    node: ir.Node


class AccessSequence(list[AccessInfo]):
    """The uses of one variable, in the order of execution."""

    @property
    def all_read_accesses(self) -> list[AccessInfo]:
        return [access for access in self if access.access_type is AccessType.READ]

    @property
    def all_write_accesses(self) -> list[AccessInfo]:
        return [access for access in self if access.access_type is AccessType.WRITE]

    def is_read(self) -> bool:
        return bool(self.all_read_accesses)

    def is_written(self) -> bool:
        return bool(self.all_write_accesses)

    def is_read_only(self) -> bool:
        return not self.is_written()


class VariablesAccessMap(dict[ir.Signature, AccessSequence]):
    """The variables that some code names, or that the routines it calls are seen to use."""

    @property
    def all_signatures(self) -> list[ir.Signature]:
        return sorted(self)

    def is_read(self, signature: str) -> bool:
        return self[ir.Signature(signature)].is_read()

    def is_written(self, signature: str) -> bool:
        return self[ir.Signature(signature)].is_written()


def accesses_by_variable(node: ir.Node) -> VariablesAccessMap:
    found = VariablesAccessMap()
    types = {Mode.READ: AccessType.READ, Mode.INQUIRE: AccessType.INQUIRY}
    for access in effects_of(node).accesses:
        variable, user = access.variable, access.node
        if variable not in STAND_INS:
            # A renamed import goes by the name that this code knows.
            is_named = isinstance(user, ir.Reference) and user.symbol.definition is variable.symbol
            name = next(user.symbols()).name if is_named else variable.symbol.name
            uses = found.setdefault(ir.Signature([name, *variable.components]), AccessSequence())
            uses.append(AccessInfo(types.get(access.mode, AccessType.WRITE), user))
    return found
