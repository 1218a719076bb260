"""Every intrinsic procedure, described once: its arguments, result, value and OpenCL C."""

import cmath
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from psytrans.psyir.source import WORD
from psytrans.psyir.types import INTEGER_TYPE, REAL_DOUBLE_TYPE, REAL_TYPE, Category

#: The work of a division, and of a function that a host computes one value at a time.
DIVISION_COST, FUNCTION_COST = 8, 100
#: These specific names accept arguments of any kind, and convert the result.
FIXED_RESULTS = {
    **dict.fromkeys(("MAX0", "MIN0"), INTEGER_TYPE),
    **dict.fromkeys(("AMAX1", "AMIN1"), REAL_TYPE),
    **dict.fromkeys(("DMAX1", "DMIN1"), REAL_DOUBLE_TYPE),
}
#: gfortran's other intrinsic functions. Implicit typing says nothing of their results.
UNDESCRIBED = frozenset(
    WORD.findall("""access acosd algama and asind atan2d atand besj0 besj1 besjn bessel_jn bessel_yn
    besy0 besy1 besyn ccotan chdir chmod complex cosd cotan cotand ctime dacosd dacosh dasind dasinh
    datan2d datand datanh dbesj0 dbesj1 dbesjn dbesy0 dbesy1 dbesyn dcosd dcotan dcotand dlgama
    dsind dtand dtime etime failed_images fdate fget fgetc fnum fput fputc fstat ftell get_team
    getcwd getgid getpid getuid hostnm image_status imagpart int2 int8 isatty lcobound lgamma loc
    long lshift malloc mclock8 or realpart rename rshift short signal sind sizeof stat
    stopped_images symlnk system tand team_number this_image time time8 ttynam ucobound umask unlink
    xor zcotan""")
)


@dataclass(eq=False)
class Description:
    """What an intrinsic takes and gives."""

    #: Its dummy arguments, in order. "a1 a2 ..." takes any number.
    dummies: str
    #: The result's type: "same" as the first argument, its "real part", all the arguments
    #: "promoted", "double", or a type's keyword (of the kind that a KIND argument gives).
    result: str
    #: The result's rank: "elemental", "scalar", "same", "reduced" by DIM, one index or bound
    #: "per dimension", or a rule of its own. Inquiries and subroutines say so instead.
    shape: str
    #: The value for scalar arguments, KIND left out. The caller rounds it to the result's type.
    evaluate: Callable[..., Any] | None = None
    #: OpenCL C for a real, and for an integer or logical, first argument. It uses the dummies'
    #: names, T for the result's type, and U and BITS for the first argument's unsigned type and
    #: width. `evaluate` is given that width as `bits` if the C uses U or BITS.
    real_c: str | None = None
    integer_c: str | None = None
    #: The dummies that a subroutine defines. A "*" stands for state outside the program's own.
    writes: str = ""
    #: OpenCL C for a complex first argument. R is the type of its parts.
    complex_c: str | None = None
    #: Roughly the work for one element, where an addition is 1.
    cost: int = 1

    def opencl(self, first: Category) -> str | None:
        """The OpenCL C for a first argument of a type: an expression, or a function's body."""
        spellings = {Category.REAL: self.real_c, Category.COMPLEX: self.complex_c}
        return spellings.get(first, self.integer_c)


def _elemental(
    dummies: str,
    result: str = "same",
    evaluate: Callable[..., Any] | None = None,
    real: str | None = None,
    integer: str | None = None,
    complex_c: str | None = None,
) -> Description:
    return Description(dummies, result, "elemental", evaluate, real, integer, complex_c=complex_c)


def _dear(description: Description, cost: int = FUNCTION_COST) -> Description:
    description.cost = cost
    return description


def _maths(name: str, c_name: str | None = None, complex_c: str | None = None) -> Description:
    def evaluate(x: Any) -> Any:
        return getattr(cmath if isinstance(x, complex) else math, name)(x)

    return _dear(_elemental("x", "same", evaluate, f"{c_name or name}(x)", complex_c=complex_c))


def _bits(dummies: str, evaluate: Callable[..., Any], c: str, result: str = "same") -> Description:
    return _elemental(dummies, result, evaluate, integer=c)


def _inquiry(dummies: str, result: str = "integer", shape: str = "inquiry") -> Description:
    return Description(dummies, result, shape)


def _subroutine(dummies: str, writes: str) -> Description:
    return Description(dummies, "", "subroutine", writes=writes)


def truncating_divide(a: int, b: int) -> int:
    """Fortran's integer division."""
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _mod(a: Any, p: Any) -> Any:
    return a - truncating_divide(a, p) * p if isinstance(a, int) else math.fmod(a, p)


def _sign(a: Any, b: Any) -> Any:
    return math.copysign(a, b) if isinstance(a, float) else abs(a) * (-1 if b < 0 else 1)


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(rounding(a), a) if math.isfinite(a) else a


def _nearest_integer(a: float) -> int:
    whole = int(a)
    return whole + int(2 * (a - whole))


def _shift(i: int, shift: int, bits: int) -> int:
    return i << shift if shift >= 0 else i % 2**bits >> -shift


_LEFT = "shift >= BITS ? 0 : (T)((U)i << shift)"
_RIGHT = "shift >= BITS ? 0 : (T)((U)i >> shift)"
_EITHER = "abs(shift) >= BITS ? 0 : shift < 0 ? (T)((U)i >> -shift) : (T)((U)i << shift)"
_COMPLEX_ROOT = """R large = sqrt(fabs(x.x) / 2 + hypot(x.x / 2, x.y / 2));
  R small = large == 0 ? 0 : fabs(x.y) / (2 * large);
  return x.x < 0 ? (T)(small, copysign(large, x.y)) : (T)(large, copysign(small, x.y));"""
_MODULO = "{0} == 0 ? {1} : ({0} < 0) != (p < 0) ? {0} + p : {0}"


class Intrinsic(Enum):
    """The intrinsic procedures of Fortran 2008, and the GNU ones that real codes use."""

    ABS = _elemental("a", "real part", abs, "fabs(a)", "a < 0 ? -a : a", "hypot(a.x, a.y)")
    AIMAG = _elemental("z", "real part", lambda z: z.imag, complex_c="z.y")
    AINT = _elemental("a kind", "same", _whole(math.trunc), "trunc(a)")
    ANINT = _elemental("a kind", "same", _whole(_nearest_integer), "round(a)")
    CEILING = _elemental("a kind", "integer", math.ceil, "(T)ceil(a)")
    CMPLX = _elemental("x y kind", "complex", complex, "(T)(x, y)")
    CONJG = _elemental("z", "same", lambda z: z.conjugate(), complex_c="(T)(z.x, -z.y)")
    DBLE = _elemental("a", "double", lambda a: a.real)
    DCMPLX = _elemental("x y", "double complex", complex, "(T)(x, y)")
    DIM = _elemental("x y", "promoted", lambda x, y: max(x - y, 0), *["x > y ? x - y : 0"] * 2)
    DPROD = _elemental("x y", "double", operator.mul, "(T)x * (T)y")
    FLOAT = _elemental("a", "real", float)
    FLOOR = _elemental("a kind", "integer", math.floor, "(T)floor(a)")
    INT = _elemental("a kind", "integer", lambda a: int(a.real))
    LOGICAL = _elemental("l kind", "logical", bool)
    MAX = _elemental("a1 a2 ...", "promoted", max, *["a1 > a2 ? a1 : a2"] * 2)
    MIN = _elemental("a1 a2 ...", "promoted", min, *["a1 < a2 ? a1 : a2"] * 2)
    MERGE = _elemental(
        "tsource fsource mask", "same", lambda tsource, fsource, mask: tsource if mask else fsource
    )
    MOD = _elemental("a p", "promoted", _mod, "fmod(a, p)", "a % p")
    MODULO = _elemental(
        "a p",
        "promoted",
        operator.mod,
        _MODULO.format("fmod(a, p)", "copysign((T)0, p)"),
        _MODULO.format("a % p", "0"),
    )
    NINT = _elemental("a kind", "integer", _nearest_integer, "(T)round(a)")
    REAL = _elemental("a kind", "real", lambda a: a.real)
    SIGN = _elemental("a b", "same", _sign, "copysign(a, b)", "(a < 0) == (b < 0) ? a : -a")
    SNGL = _elemental("a", "real", float)

    ACOS = _maths("acos")
    ACOSH = _maths("acosh")
    ASIN = _maths("asin")
    ASINH = _maths("asinh")
    ATAN = _maths("atan")
    ATAN2 = _dear(_elemental("y x", "same", math.atan2, "atan2(y, x)"))
    ATANH = _maths("atanh")
    COS = _maths("cos", complex_c="(T)(cos(x.x) * cosh(x.y), -sin(x.x) * sinh(x.y))")
    COSH = _maths("cosh")
    ERF = _maths("erf")
    ERFC = _maths("erfc")
    EXP = _maths("exp", complex_c="exp(x.x) * (T)(cos(x.y), sin(x.y))")
    GAMMA = _maths("gamma", "tgamma")
    HYPOT = _dear(_elemental("x y", "same", math.hypot, "hypot(x, y)"))
    LOG = _maths("log", complex_c="(T)(log(hypot(x.x, x.y)), atan2(x.y, x.x))")
    LOG10 = _maths("log10")
    LOG_GAMMA = _maths("lgamma")
    SIN = _maths("sin", complex_c="(T)(sin(x.x) * cosh(x.y), cos(x.x) * sinh(x.y))")
    SINH = _maths("sinh")
    SQRT = _dear(_maths("sqrt", complex_c=_COMPLEX_ROOT), DIVISION_COST)
    TAN = _maths("tan")
    TANH = _maths("tanh")
    BESSEL_J0 = _elemental("x")
    BESSEL_J1 = _elemental("x")
    BESSEL_Y0 = _elemental("x")
    BESSEL_Y1 = _elemental("x")
    ERFC_SCALED = _elemental("x")

    EXPONENT = _elemental("x", "integer", lambda x: math.frexp(x)[1], "x == 0 ? 0 : ilogb(x) + 1")
    FRACTION = _elemental(
        "x", "same", lambda x: math.frexp(x)[0], "x == 0 ? x : ldexp(x, -ilogb(x) - 1)"
    )
    ISNAN = _elemental("x", "logical", math.isnan, "x != x")
    NEAREST = _elemental("x s", real="nextafter(x, s < 0 ? (T)-INFINITY : (T)INFINITY)")
    RRSPACING = _elemental("x")
    SCALE = _elemental("x i", "same", math.ldexp, "ldexp(x, (int)i)")
    SET_EXPONENT = _elemental("x i")
    SPACING = _elemental("x")

    BTEST = _bits("i pos", lambda i, pos: bool(i >> pos & 1), "i >> pos & 1", "logical")
    IAND = _bits("i j", operator.and_, "i & j")
    IBCLR = _bits("i pos", lambda i, pos: i & ~(1 << pos), "i & ~((T)1 << pos)")
    IBITS = _bits(
        "i pos len",
        lambda i, pos, length: i >> pos & (1 << length) - 1,
        "len >= 64 ? i : (T)((ulong)i >> pos & ((ulong)1 << len) - 1)",
    )
    IBSET = _bits("i pos", lambda i, pos: i | 1 << pos, "i | (T)1 << pos")
    IEOR = _bits("i j", operator.xor, "i ^ j")
    IOR = _bits("i j", operator.or_, "i | j")
    ISHFT = _bits("i shift", _shift, _EITHER)
    LEADZ = _bits("i", lambda i, bits: bits - (i % 2**bits).bit_length(), "clz((U)i)", "integer")
    NOT = _bits("i", operator.invert, "~i")
    POPCNT = _bits("i", lambda i, bits: (i % 2**bits).bit_count(), "popcount((U)i)", "integer")
    POPPAR = _bits(
        "i", lambda i, bits: (i % 2**bits).bit_count() & 1, "popcount((U)i) & 1", "integer"
    )
    SHIFTA = _bits("i shift", lambda i, n, bits: i >> n, "i >> (shift < BITS ? shift : BITS - 1)")
    SHIFTL = _bits("i shift", _shift, _LEFT)
    SHIFTR = _bits("i shift", lambda i, shift, bits: _shift(i, -shift, bits), _RIGHT)
    TRAILZ = _bits(
        "i",
        lambda i, bits: ((i & -i) - 1).bit_count() if i else bits,
        "popcount((U)(~i & ((U)i - 1)))",
        "integer",
    )
    BGE = _elemental("i j", "logical")
    BGT = _elemental("i j", "logical")
    BLE = _elemental("i j", "logical")
    BLT = _elemental("i j", "logical")
    DSHIFTL = _elemental("i j shift")
    DSHIFTR = _elemental("i j shift")
    ISHFTC = _elemental("i shift size")
    MASKL = _elemental("i kind", "integer")
    MASKR = _elemental("i kind", "integer")
    MERGE_BITS = _elemental("i j mask")

    ACHAR = _elemental("i kind", "character")
    ADJUSTL = _elemental("string")
    ADJUSTR = _elemental("string")
    CHAR = _elemental("i kind", "character")
    IACHAR = _elemental("c kind", "integer")
    ICHAR = _elemental("c kind", "integer")
    INDEX = _elemental("string substring back kind", "integer")
    IS_IOSTAT_END = _elemental("i", "logical")
    IS_IOSTAT_EOR = _elemental("i", "logical")
    LEN_TRIM = _elemental("string kind", "integer")
    LGE = _elemental("string_a string_b", "logical")
    LGT = _elemental("string_a string_b", "logical")
    LLE = _elemental("string_a string_b", "logical")
    LLT = _elemental("string_a string_b", "logical")
    SCAN = _elemental("string set back kind", "integer")
    VERIFY = _elemental("string set back kind", "integer")
    REPEAT = Description("string ncopies", "same", "scalar")
    TRIM = Description("string", "same", "scalar")

    ALLOCATED = _inquiry("array", "logical")
    ASSOCIATED = _inquiry("pointer target", "logical")
    BIT_SIZE = _inquiry("i", "same")
    DIGITS = _inquiry("x")
    EPSILON = _inquiry("x", "same")
    EXTENDS_TYPE_OF = _inquiry("a mold", "logical")
    HUGE = _inquiry("x", "same")
    IS_CONTIGUOUS = _inquiry("array", "logical")
    KIND = _inquiry("x")
    LBOUND = _inquiry("array dim kind", shape="inquiry per dimension")
    LEN = _inquiry("string kind")
    MAXEXPONENT = _inquiry("x")
    MINEXPONENT = _inquiry("x")
    NEW_LINE = _inquiry("a", "same")
    PRECISION = _inquiry("x")
    PRESENT = _inquiry("a", "logical")
    RADIX = _inquiry("x")
    RANGE = _inquiry("x")
    RANK = _inquiry("a")
    SAME_TYPE_AS = _inquiry("a b", "logical")
    SHAPE = _inquiry("source kind", shape="inquiry per dimension")
    SIZE = _inquiry("array dim kind")
    STORAGE_SIZE = _inquiry("a kind")
    TINY = _inquiry("x", "same")
    UBOUND = _inquiry("array dim kind", shape="inquiry per dimension")

    ALL = Description("mask dim", "same", "reduced")
    ANY = Description("mask dim", "same", "reduced")
    COUNT = Description("mask dim kind", "integer", "reduced")
    IALL = Description("array dim mask", "same", "reduced")
    IANY = Description("array dim mask", "same", "reduced")
    IPARITY = Description("array dim mask", "same", "reduced")
    MAXVAL = Description("array dim mask", "same", "reduced")
    MINVAL = Description("array dim mask", "same", "reduced")
    NORM2 = Description("x dim", "same", "reduced")
    PARITY = Description("mask dim", "same", "reduced")
    PRODUCT = Description("array dim mask", "same", "reduced")
    SUM = Description("array dim mask", "same", "reduced")
    FINDLOC = Description("array value dim mask kind back", "integer", "per dimension")
    MAXLOC = Description("array dim mask kind back", "integer", "per dimension")
    MINLOC = Description("array dim mask kind back", "integer", "per dimension")
    CSHIFT = Description("array shift dim", "same", "same")
    DOT_PRODUCT = Description("vector_a vector_b", "promoted", "scalar")
    EOSHIFT = Description("array shift boundary dim", "same", "same")
    MATMUL = Description("matrix_a matrix_b", "promoted", "matmul")
    PACK = Description("array mask vector", "same", "vector")
    RESHAPE = Description("source shape pad order", "same", "reshape")
    SPREAD = Description("source dim ncopies", "same", "spread")
    TRANSPOSE = Description("matrix", "same", "same")
    UNPACK = Description("vector mask field", "same", "unpack")
    NULL = Description("mold", "", "unknown")
    TRANSFER = Description("source mold size", "", "unknown")
    COMMAND_ARGUMENT_COUNT = Description("", "integer", "scalar")
    SELECTED_CHAR_KIND = Description("name", "integer", "scalar")
    SELECTED_INT_KIND = Description("r", "integer", "scalar")
    SELECTED_REAL_KIND = Description("p r radix", "integer", "scalar")

    ALLOCATE = _subroutine("...", "... stat errmsg")
    DEALLOCATE = _subroutine("...", "... stat errmsg")
    NULLIFY = _subroutine("...", "...")
    CPU_TIME = _subroutine("time", "time *")
    DATE_AND_TIME = _subroutine("date time zone values", "date time zone values *")
    EXECUTE_COMMAND_LINE = _subroutine(
        "command wait exitstat cmdstat cmdmsg", "exitstat cmdstat cmdmsg *"
    )
    GET_COMMAND = _subroutine("command length status", "command length status *")
    GET_COMMAND_ARGUMENT = _subroutine("number value length status", "value length status *")
    GET_ENVIRONMENT_VARIABLE = _subroutine(
        "name value length status trim_name", "value length status *"
    )
    MOVE_ALLOC = _subroutine("from to", "from to")
    MVBITS = _subroutine("from frompos len to topos", "to")
    RANDOM_NUMBER = _subroutine("harvest", "harvest *")
    RANDOM_SEED = _subroutine("size put get", "size get *")
    SYSTEM_CLOCK = _subroutine("count count_rate count_max", "count count_rate count_max *")

    # The specific names of FORTRAN 77 are aliases of their generics.
    IABS = DABS = CABS = CDABS = ZABS = ABS
    DIMAG = IMAG = AIMAG
    DCONJG = CONJG
    DINT = AINT
    DNINT = ANINT
    IDNINT = NINT
    IFIX = IDINT = INT
    DFLOAT = DREAL = DBLE
    DGAMMA = GAMMA
    IDIM = DDIM = DIM
    MAX0 = AMAX1 = DMAX1 = MAX
    MIN0 = AMIN1 = DMIN1 = MIN
    AMOD = DMOD = MOD
    ISIGN = DSIGN = SIGN
    DACOS, DASIN, DATAN, DATAN2, DCOSH, DSINH = ACOS, ASIN, ATAN, ATAN2, COSH, SINH
    DTAN, DTANH, DERF, DERFC = TAN, TANH, ERF, ERFC
    DCOS = CCOS = CDCOS = ZCOS = COS
    DSIN = CSIN = CDSIN = ZSIN = SIN
    DEXP = CEXP = CDEXP = ZEXP = EXP
    ALOG = DLOG = CLOG = CDLOG = ZLOG = LOG
    ALOG10 = DLOG10 = LOG10
    DSQRT = CSQRT = CDSQRT = ZSQRT = SQRT

    def __init__(self, description: Description) -> None:
        self.description = description
        self.dummies: list[str] = description.dummies.split()
        self.is_elemental = description.shape == "elemental"
        self.is_inquiry = description.shape.startswith("inquiry")
        self.is_subroutine = description.shape == "subroutine"
        self.is_pure = "*" not in description.writes
        #: Whether it is a statement of its own, written without CALL.
        self.is_statement = description.dummies == "..."

    def bind(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """Name each argument by its dummy. Those of an open-ended list are a1, a2 and so on."""
        names = self.dummies
        bound: dict[str, Any] = {}
        for position, argument in enumerate(arguments):
            if argument.keyword:
                name = argument.keyword.lower()
            elif position >= len(names) or "..." in names:
                name = f"a{position + 1}"
            else:
                # DIM may be left out before MASK, as in `sum(a, a > 0)`.
                if names[position : position + 2] == ["dim", "mask"] and _is_logical(argument):
                    names = [dummy for dummy in names if dummy != "dim"]
                name = names[position]
            bound[name] = argument
        order = {name: position for position, name in enumerate(names)}
        return dict(sorted(bound.items(), key=lambda item: order.get(item[0], len(order))))


def _is_logical(argument: Any) -> bool:
    datatype = argument.datatype
    return bool(datatype.rank) or datatype.category is Category.BOOLEAN
