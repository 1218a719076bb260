"""In its new module, every name in the copy means what it meant in the old one."""

import pytest

from psytrans.psyir import Call, IntrinsicCall
from psytrans.transformations import KernelModuleInlineTrans, TransformationError


def sub(statements, declarations="", prefix=""):
    return (
        f"{prefix} subroutine sub(n)\n{declarations}\ninteger :: n\n{statements}\n"
        "end subroutine sub\n"
    )


def first_call(case):
    calls = case.routine().walk(Call, declarations=True)
    return next(call for call in calls if not isinstance(call, IntrinsicCall))


PAIR = """
type pair
  integer :: a, b
end type pair
"""
PAIR_MODULE = f"module pairs\n{PAIR}\nend module pairs\n"
OPERATORS = """
function add(x, y)
  type(pair), intent(in) :: x, y
  type(pair) :: add
  add%a = x%a + y%b
  add%b = x%b + y%a
end function add
subroutine swap(x, y)
  type(pair), intent(out) :: x
  type(pair), intent(in) :: y
  x%a = y%b
  x%b = y%a
end subroutine swap
"""
GENERICS = """
interface operator(+)
  module procedure add
end interface
interface operator(.plus.)
  module procedure add
end interface
interface assignment(=)
  module procedure swap
end interface
"""
WITH_PAIRS = sub(
    "p%a = n; p%b = 2\nq = p + p\np = q .plus. p\nq = p\nn = 10*q%a + q%b", "type(pair) :: p, q"
)
KINDS = "module kinds\ninteger, parameter :: dp = kind(1d0), ten = 10\nend module kinds\n"

ACCEPTED = {
    "implicit types of the old module": {
        "spec": "implicit integer (a-z)",
        "routines": sub("x = 7\nn = x/2*n"),
    },
    "default types under another implicit rule": {
        "spec": "",
        "routines": sub("x = 7\nn = x/2*n"),
        "host": "use lib, only: sub\nimplicit integer (a-z)",
    },
    "implicit dummies, results and statement functions": {
        "spec": "",
        "routines": """
            function sub(k)
              dimension w(k)
              half(z) = z/2
              w = 3
              sub = half(sum(w))
            end function sub""",
        "body": "n = 2*sub(n)",
    },
    "undeclared local that the host declares": {
        "spec": "",
        "routines": sub("k = 5\nn = n + k"),
        "host": "use lib, only: sub\ninteger :: k = 100",
        "body": "call sub(n)\nn = n + k",
    },
    "undeclared local of an internal procedure": {
        "spec": "",
        "routines": sub("call inner\ncontains\nsubroutine inner\nk = 5\nn = n + k\nend subroutine"),
        "host": "use lib, only: sub\ninteger :: k = 100",
        "body": "call sub(n)\nn = n + k",
    },
    "implicit rule with a private kind": {
        "spec": "integer, parameter, private :: wp = 8",
        "routines": sub("x = 1\nn = n + kind(x)", "implicit real(wp) (x)"),
    },
    "implicit rule of the module with a kind": {
        "others": KINDS,
        "spec": "use kinds\nimplicit real(dp) (x)",
        "routines": sub("x = 1\nn = n + kind(x)"),
    },
    "intrinsic that the host redefines": {
        "routines": sub("n = dim(n, 4)\nprint *, max(n, 1)"),
        "host": "use lib, only: sub\ninteger :: dim(9, 9) = 0, max = 3",
    },
    "external that the host redefines": {
        "others": "subroutine other(n)\nn = n + 1\nend\n",
        "routines": sub("call other(n)"),
        "contains": "subroutine other(n)\ninteger n\nn = -n\nend subroutine",
    },
    "kind named only in a literal": {
        "spec": "integer, parameter, private :: wp = 8",
        "routines": sub("n = n + kind(1.0_wp)\nprint *, 0.1_wp"),
        "host": "use lib, only: sub\ninteger, parameter :: wp = 4",
    },
    "name only in an opaque statement": {
        "spec": "integer :: level = 3\ncharacter(*), parameter, private :: form = '(i5)'",
        "routines": sub("write (*, form) level"),
        "host": "use lib, only: sub\ninteger :: level = 4",
    },
    "name only in a directive": {
        "spec": "integer :: threads = 2",
        "routines": sub("!$omp parallel num_threads(threads)\nprint *, 1\n!$omp end parallel"),
    },
    "name only on an OpenMP continuation": {
        "spec": "integer :: step = 2",
        "routines": sub("n = n + &\n!$ step + &\n1"),
        "host": "use lib, only: sub\ninteger :: step = 50",
    },
    "renamed import that is private there": {
        "others": KINDS,
        "spec": "use kinds, only: base => ten\nprivate\npublic sub",
        "routines": sub("n = n*base"),
    },
    "wildcard import that is private there": {
        "others": KINDS,
        "spec": "use kinds\nprivate\npublic sub",
        "routines": sub("n = n*ten"),
    },
    "intrinsic module": {
        "spec": "use, intrinsic :: iso_fortran_env\nprivate\npublic sub",
        "routines": sub("n = n*real64"),
    },
    "private constants that depend on others": {
        "spec": """
            private
            public sub
            integer, parameter :: i = 2, unused = 0, m = i + 1
            integer table
            dimension table(m)
            parameter (table = [4, 5, i], last = m*2)
            enum, bind(c)
              enumerator :: red = 4, green
            end enum""",
        "routines": sub("do i = 1, m\nn = n + table(i)*last + green\nend do", "integer :: i"),
    },
    "private kind in a function's header": {
        "spec": "integer, parameter, private :: wp = 8",
        "routines": "real(wp) function sub(n)\ninteger n\nsub = n/3.0_wp\nend function sub",
        "body": "n = 1000*sub(n)",
    },
    "public kind in a function's header": {
        "spec": "integer, parameter :: wp = 8",
        "routines": "real(wp) function sub(n)\ninteger n\nsub = n/3.0_wp\nend function sub",
        "body": "n = 1000*sub(n)",
    },
    "private helpers that call each other": {
        "spec": "private\npublic sub",
        "routines": sub("if (even(n)) n = n*3\nn = n + 1")
        + """
recursive logical function even(k) result(r)
  r = .true.
  if (k > 0) r = odd(k - 1)
end function
recursive logical function odd(k) result(r)
  r = .false.
  if (k > 0) r = even(k - 1)
end function""",
    },
    "public helper with state": {
        "routines": sub("call next(n)")
        + "subroutine next(n)\ninteger :: n, t = 0\nt = t + 1\nn = n + t\nend subroutine",
        "host": "use lib",
        "body": "call sub(n)\ncall next(n)",
    },
    "private interface of an external": {
        "others": "subroutine ext(v)\ninteger(8) :: v(:)\nv = size(v)\nend\n",
        "spec": """
            private
            public sub
            integer, parameter :: long = 8
            interface
              subroutine ext(v)
                import :: long
                integer(long) :: v(:)
              end subroutine
            end interface""",
        "routines": sub("call ext(w)\nn = n + w(1)", "integer(8) :: w(3)"),
    },
    "public operators": {"spec": PAIR + GENERICS, "routines": WITH_PAIRS + OPERATORS},
    "private operators": {
        "spec": f"private\npublic sub, pair{PAIR}{GENERICS}",
        "routines": WITH_PAIRS + OPERATORS,
    },
    "operator between literals": {
        "spec": "interface operator(.times.)\nmodule procedure times\nend interface",
        "routines": sub("n = 2 .times. 3")
        + "integer function times(i, j)\nintent(in) i, j\ntimes = i*j\nend function",
    },
    "operators from a third module": {
        "others": f"module ops\n{PAIR}{GENERICS}contains{OPERATORS}end module ops",
        "spec": "use ops\nprivate\npublic sub",
        "routines": WITH_PAIRS,
    },
    "private generic with an unused stateful specific": {
        "spec": "private bump, other\ninterface bump\nmodule procedure bump, other\nend interface",
        "routines": sub("call bump(n)")
        + "subroutine bump(n)\nn = n + 1\nend subroutine\n"
        + "subroutine other(x)\nsave\nx = y\nend subroutine",
    },
    "protected variable that is read": {
        "spec": "integer, protected :: step = 4",
        "routines": sub("n = n + step\nprint *, step"),
    },
    "common block": {
        "routines": sub("total = total + n", "integer total\ncommon /sums/ total\nsave /sums/"),
        "body": "integer t\ncommon /sums/ t\nt = 2\ncall sub(n)\nn = t",
    },
    "initialised locals that never change": {
        "routines": sub("n = n + step + c(2)", "integer :: step = 3, c(2)\ndata c /4, 5/")
    },
    "binding label": {
        "routines": "subroutine sub(n) bind(c, name='c_sub')\ninteger n\nn = n + 1\nend subroutine"
    },
    "namelists": {
        "spec": "integer :: level = 3\nnamelist /outer/ level",
        "routines": sub(
            "k = n\nwrite (*, inner)\nwrite (*, outer)", "integer k\nnamelist /inner/ k, level"
        ),
    },
    "namelist under implicit typing": {
        "spec": "",
        "routines": sub("k = n\nwrite (*, inner)", "namelist /inner/ k"),
    },
    "declarations in #if branches": {
        "others": KINDS,
        "spec": """
            #ifdef WIDE
            use kinds, only: wp => dp
            #endif
            private
            public sub
            #ifndef WIDE
            integer, parameter :: wp = 4
            #else
            integer, public :: extra = 1
            #endif""",
        "routines": sub("n = n + wp\n#ifdef WIDE\nn = n + extra\n#endif"),
        "lib_name": "lib.F90",
        "name": "case.F90",
    },
    "callee in #if branches": {
        "routines": f"#ifdef WIDE\n{sub('n = n + 1')}#else\n{sub('n = n + 2')}#endif",
        "lib_name": "lib.F90",
        "name": "case.F90",
    },
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_the_copy_means_the_same(library, name):
    case = library(**ACCEPTED[name])
    call = first_call(case)
    (copy, *_) = KernelModuleInlineTrans().apply(call)
    assert copy.name == "sub_inlined_"
    assert call.get_callees()[0] is copy
    assert copy.root is case.tree
    case.assert_runs_like_original()
    if "#if" in name:
        case.assert_runs_like_original(flags=["-DWIDE"])


@pytest.mark.parametrize("name", ACCEPTED)
def test_the_copy_is_found_again(library, name):
    options = ACCEPTED[name]
    body = options.get("body", "call sub(n)")
    again = next(line for line in body.splitlines() if "sub(" in line)
    case = library(**options | {"body": f"{body}\n{again}"})
    calls = [call for call in case.routine().walk(Call) if call.routine.name == "sub"]
    first, second = (KernelModuleInlineTrans().apply(c, update_all=False) for c in calls)
    assert first[0] is second[0]


@pytest.mark.parametrize("index", ["integer :: i", "integer(long) i", ""])
def test_a_private_table_may_be_built_with_a_private_index(library, index):
    spec = f"""
    private
    public :: sub
    integer, parameter :: long = 8
    {index}
    integer, parameter :: squares(9) = [(i*i + kind(i), i = 1, 9)]
    """
    case = library(spec=spec, routines=sub("n = squares(3) + sum([(i, i = 1, 2)])"))
    KernelModuleInlineTrans().apply(first_call(case))
    case.assert_runs_like_original()


def test_a_module_that_was_not_found_is_used_by_the_copy_too(source):
    hidden = "module hidden\ninteger :: shift = 5, cells(2) = 3\nend module hidden\n"
    case = source(
        """
        module lib
          use hidden
          implicit none
          private
          public :: sub
        contains
          subroutine sub(n)
            integer :: n
            n = n + shift*cells(1)
          end subroutine
        end module
        module app
          use lib
          integer :: shift = 100
        contains
          subroutine work(n)
            call sub(n)
          end subroutine
        end module
        use app
        n = 1
        call work(n)
        print *, n
        end
        """
    )
    KernelModuleInlineTrans().apply(first_call(case))
    case.files["hidden.f90"] = hidden
    case.assert_runs_like_original()


def test_a_host_module_that_was_not_found_captures_nothing(library):
    case = library(spec="", routines=sub("k = dim(n, 2)\nn = k"), host="use lib\nuse hidden")
    KernelModuleInlineTrans().apply(first_call(case))
    case.files["hidden.f90"] = "module hidden\nreal :: k, dim\nend module hidden\n"
    case.assert_runs_like_original()


REFUSED = {
    "saved local": ("split-state", {"routines": sub("k = n", "integer, save :: k")}),
    "initialised local": ("split-state", {"routines": sub("k = n", "integer :: k = 0")}),
    "bare save": ("split-state", {"routines": sub("k = n", "integer :: k\nsave")}),
    "data": ("split-state", {"routines": sub("k = n\ndata k /1/", "integer :: k")}),
    "old initialisation": ("split-state", {"routines": sub("k = n", "integer k /1/")}),
    "save in a block": ("split-state", {"routines": sub("block\ninteger :: k = 1\nend block")}),
    "private variable that is also an index": (
        "split-state",
        {"spec": "integer, private :: i", "routines": sub("n = sum([(i, i = 1, 3)])\ni = i + n")},
    ),
    "private variable": (
        "split-state",
        {"spec": "integer, private :: k", "routines": sub("n = k")},
    ),
    "private helper with state": (
        "split-state",
        {
            "spec": "private next",
            "routines": sub("call next") + "subroutine next\nsave k\nk = 1\nend subroutine",
        },
    ),
    "private namelist": (
        "split-state",
        {"spec": "integer k\nnamelist /g/ k\nprivate g", "routines": sub("write (*, g)")},
    ),
    "pointer to a private helper": (
        "procedure-pointer",
        {
            "spec": "private helper\nprocedure(), pointer :: p",
            "routines": sub("p => helper") + "subroutine helper\nend subroutine",
        },
    ),
    "private helper called on an OpenMP line": (
        "pinned-statement",
        {
            "spec": "private helper",
            "routines": sub("!$ n = helper()") + "function helper()\nend function",
        },
    ),
    "private helper called on an OpenMP continuation": (
        "macro",
        {
            "spec": "private helper",
            "routines": sub("n = 1 + &\n!$ helper() + &\n2") + "function helper()\nend function",
        },
    ),
    "entry": ("entry", {"routines": sub("n = 1\nentry other(n)\nn = n + 1")}),
    "private type": (
        "private-type",
        {"spec": f"private pair{PAIR}", "routines": sub("p%a = n", "type(pair) :: p")},
    ),
    "private component": (
        "private-component",
        {"spec": "type t\nprivate\ninteger a\nend type", "routines": sub("p%a = n", "type(t) p")},
    ),
    "constructor of a type with a private component": (
        "private-component",
        {
            "spec": "type t\ninteger, private :: a\nend type",
            "routines": sub("p = t(n)", "type(t) p"),
        },
    ),
    "protected variable that is written": (
        "protected",
        {"spec": "integer, protected :: k", "routines": sub("k = n")},
    ),
    "protected variable that is read in": (
        "protected",
        {"spec": "integer, protected :: k", "routines": sub("read *, k")},
    ),
    "assignment that the host redefines": (
        "captured-name",
        {
            "others": PAIR_MODULE,
            "spec": "use pairs",
            "routines": sub("p = q", "type(pair) :: p, q"),
            "host": f"use lib{GENERICS}",
            "contains": OPERATORS,
        },
    ),
    "implicit or imported": ("captured-name", {"spec": "use hidden", "routines": sub("x = n")}),
    "include file that was not found": (
        "unread-include",
        {"routines": sub("n = 1", "include 'absent.h'")},
    ),
    "macro of the other file": (
        "macro",
        {"others": "#define STEP 2", "routines": sub("n = n + STEP"), "lib_name": "lib.F90"},
    ),
    "#if in a file that is not preprocessed": (
        "macro",
        {"routines": sub("#ifdef X\nn = 1\n#endif"), "lib_name": "lib.F90"},
    ),
    "no source": ("unknown-callee", {"routines": "", "host": "use absent, only: sub"}),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_a_copy_would_break_is_refused(library, name):
    code, options = REFUSED[name]
    case = library(**options)
    with pytest.raises(TransformationError) as refusal:
        KernelModuleInlineTrans().apply(first_call(case))
    assert refusal.value.code == code
    assert case.output() == case.source
