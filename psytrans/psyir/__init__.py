"""The tree: nodes, symbols, types and intrinsics, with copying, comparing and undo."""

from psytrans.errors import GenerationError, InternalError, SymbolError
from psytrans.psyir.constructs import (
    Branch,
    Case,
    Choice,
    ConcurrentLoop,
    ConditionalGroup,
    Construct,
    Forall,
    IfBlock,
    IndexRange,
    Loop,
    OpaqueConstruct,
    SelectCase,
    Where,
    WhileLoop,
)
from psytrans.psyir.declarations import (
    Clause,
    Declaration,
    Declares,
    Entity,
    Implicit,
    ImplicitRule,
    Import,
    Include,
    Interface,
    ProcedureList,
    Specification,
    StatementFunction,
    Use,
)
from psytrans.psyir.edits import transaction
from psytrans.psyir.expressions import (
    ArrayConstructor,
    BinaryOperation,
    ComplexLiteral,
    DataNode,
    ImpliedDo,
    Literal,
    Operation,
    Operator,
    Placeholder,
    Range,
    UnaryOperation,
    integer,
    is_one,
    parenthesise,
)
from psytrans.psyir.fields import attribute, child
from psytrans.psyir.interfaces import (
    ArgumentInterface,
    AutomaticInterface,
    CommonBlockInterface,
    DefaultModuleInterface,
    ImportInterface,
    Intent,
    StaticInterface,
    UnresolvedInterface,
    Visibility,
)
from psytrans.psyir.intrinsics import Intrinsic
from psytrans.psyir.loop_types import separate_loop_types
from psytrans.psyir.node import Node
from psytrans.psyir.references import (
    ArrayMember,
    ArrayOfStructuresMember,
    ArrayOfStructuresReference,
    ArrayReference,
    Member,
    Part,
    Reference,
    StructureMember,
    StructureReference,
    designator,
)
from psytrans.psyir.scopes import (
    Associate,
    AssociateName,
    Association,
    BlockConstruct,
    Container,
    FileContainer,
    Routine,
    Scope,
    TypeDefinition,
)
from psytrans.psyir.statements import (
    Assignment,
    Call,
    CodeBlock,
    Cycle,
    Exit,
    IntrinsicCall,
    Jump,
    Return,
    Schedule,
    Statement,
)
from psytrans.psyir.symbol_table import SymbolTable
from psytrans.psyir.symbols import (
    ContainerSymbol,
    DataSymbol,
    DataTypeSymbol,
    RoutineSymbol,
    Symbol,
)
from psytrans.psyir.types import (
    BOOLEAN_TYPE,
    CHARACTER_TYPE,
    INTEGER_TYPE,
    REAL_DOUBLE_TYPE,
    REAL_TYPE,
    ArrayBounds,
    ArrayType,
    Category,
    DataType,
    Extent,
    NoType,
    Precision,
    ScalarType,
    UnresolvedType,
    UnsupportedType,
)
