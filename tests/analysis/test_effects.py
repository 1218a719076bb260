"""Effects, aliases, jumps and reductions."""

import pytest

import psytrans
from psytrans.analysis import (
    Variable,
    effects_of,
    effects_on,
    jump_obstacles,
    may_overlap,
    may_reallocate,
    reduction_of,
    user_parallel_region,
)
from psytrans.psyir import Assignment, Loop

DATA = {"real": "a(n), b(n), s, t"}


def names(accesses):
    return " ".join(sorted({str(access.variable) for access in accesses}))


@pytest.mark.parametrize(
    ("body", "exposed", "defined"),
    [
        ("t = 1; s = t", "", "s t"),
        ("if (n > 1) t = 1\ns = t", "n t", "s"),
        ("if (n > 1) then; t = 1; else; t = 2; end if\ns = t", "n", "s t"),
        ("do i = 1, n; t = 1; end do\ns = t", "n t", "i s"),
        ("a(1) = 0; s = a(2)", "a", "s"),
        ("where (b > 0) a = 0\ns = a(1)", "a b", "s"),
        ("associate (x => a); x(1) = s; end associate", "s", ""),
        ("if (n > 1) go to 10\nt = 1\n10 s = t", "n t", "s"),
        ("t = 1\nif (n > 1) go to 10\nk = 2\n10 s = t", "n", "s t"),
        ("go to 20\n10 s = t\nreturn\n20 t = 1\ngo to 10", "t", None),
        ("t = 0\ndo j = 1, n; if (j > 2) go to 10; t = t + 1\n10 end do\ns = t", "n", "j s t"),
    ],
)
def test_what_is_read_first_and_what_is_surely_set(program, body, exposed, defined):
    effects = effects_of(program(body, **DATA).routine())
    assert names(effects.exposed) == exposed
    assert defined in (None, " ".join(sorted(map(str, effects.defined))))


def test_a_jump_from_outside_passes_over_earlier_writes(program):
    statements = program("if (n > 1) go to 10\nt = 1\n10 s = t", **DATA).routine().children[1:]
    assert names(effects_of(statements).exposed) == "t"
    assert [obstacle.code for obstacle in jump_obstacles(statements)] == ["jump-in"]


def test_a_label_inside_a_construct_is_no_way_in(program):
    body = "do i = 1, n\nif (i > 2) go to 10\ns = 1\n10 t = 1\nend do"
    effects = effects_of(program(body, **DATA).routine()[0])
    assert not effects.labels
    assert not effects.jumps


def test_a_recursive_internal_routine_reaches_its_host_when_passed_on(source):
    case = source("""
        subroutine work()
          integer :: count
          call elsewhere(inner)
        contains
          recursive subroutine inner()
            count = count - 1
            if (count > 0) call inner()
          end subroutine
        end subroutine
    """)
    routine = case.routine()
    assert effects_of(routine[0]).write_to(routine.symbol_table.lookup("count"))


@pytest.mark.parametrize(
    ("declarations", "overlaps"),
    [
        ("real :: x(9), y(9)", False),
        ("real, pointer :: x(:)\nreal :: y(9)", False),
        ("real, pointer :: x(:)\nreal, target :: y(9)", True),
        ("real, pointer :: x(:)\ninteger, target :: y(9)", False),
        ("real :: x(9), y(9)\nequivalence (x(3), y)", True),
        ("real :: x(9), y(9)\ncommon /c/ x, y", False),
        ("use absent\nreal :: y(9)\ncommon /c/ y", True),
    ],
)
def test_aliases(source, declarations, overlaps):
    statement = source(f"subroutine work\n{declarations}\nx(1) = y(1)\nend\n").routine()[0]
    assert may_overlap(Variable.of(statement.lhs), Variable.of(statement.rhs)) is overlaps


@pytest.mark.parametrize(
    ("statement", "name", "operator"),
    [
        ("s = (a(i) + s) - b(i)", "s", "ADD"),
        ("s = a(i) - s", "s", None),
        ("s = s*a(i) + 1", "s", None),
        ("s = s + a(i); b(i) = s", "s", None),
        ("s = s + a(i); s = s*2", "s", None),
        ("k = k + a(i)", "k", None),
        ("if (a(i) < s) s = a(i)", "s", "MIN"),
        ("if (a(i) < s) then; s = a(i); k = i; end if", "s", None),
        ("b(1) = b(1) + size(b)", "b", "ADD"),
    ],
)
def test_reductions(program, statement, name, operator):
    routine = program(f"do i = 1, n; {statement}; end do", **DATA).routine()
    found = reduction_of(routine.walk(Loop)[0], routine.symbol_table.lookup(name))
    assert (found and found.operator.name) == operator


@pytest.mark.parametrize(
    ("body", "is_written"),
    [
        ("call bump(s)", False),
        ("call bump(x)", True),
        ("associate (y => x); call bump(y); end associate", True),
    ],
)
def test_effects_on_one_local_follow_only_the_calls_that_reach_it(program, body, is_written):
    callee = "subroutine bump(v)\nreal(8) :: v\nv = v + 1\nend subroutine"
    routine = program(body, local="real(8) :: x", contains=callee, **DATA).routine()
    local = routine.symbol_table.lookup("x")
    assert names(effects_on(local, routine).writes) == "x" * is_written
    assert effects_of(routine).writes


def test_reference_accesses_lists_the_uses_of_each_variable(program):
    case = program("do i = 1, size(b); a(i) = a(i) + s; end do", real="a(n), b(n), s")
    found = case.routine().children[0].reference_accesses()
    assert list(map(str, found.all_signatures)) == ["a", "b", "i", "s"]
    uses = {str(name): [use.access_type.name for use in found[name]] for name in found}
    assert (uses["a"], uses["b"], uses["s"]) == (["READ", "WRITE"], ["INQUIRY"], ["READ"])
    assert [name for name in "abis" if found.is_written(name)] == ["a", "i"]


@pytest.mark.parametrize(
    ("operation", "is_the_users"),
    [
        *((text, True) for text in ("i .and. j", ".not. x", "p == p", "z < z", "i // j", "p + p")),
        *((text, False) for text in ("p .and. p", "z == x", "i < x", "c // c", "c < c", "-z")),
    ],
)
def test_an_operator_on_other_types_than_its_own_is_a_call(program, operation, is_the_users):
    case = program(f"p = {operation}", real="x", logical="p", local="complex :: z; character :: c")
    assert bool(effects_of(case.routine().children[0].rhs).writes) == is_the_users


def test_a_region_under_a_condition_begins_and_ends(source):
    guarded = "#ifdef THREADS\n!$omp {}\n#endif\n"
    body = (
        f"x = 1\n{guarded.format('parallel')}x = 2\n{guarded.format('end parallel')}x = 3\nx = 4\n"
    )
    case = source(f"subroutine work(x)\n{body}end\n", name="case.F90")
    governed = [bool(user_parallel_region(node)) for node in case.tree.walk(Assignment)]
    assert (governed[0], governed[1], governed[3]) == (False, True, False)


@pytest.mark.parametrize(
    "statement",
    [
        "a(1) = outer(1)",
        "a = [(host_i(), i = 1, 3)]",
        "forall (i = 1:3) a(i) = host_i()",
        "do concurrent (i = 1:3); a(i) = host_i(); end do",
    ],
)
def test_a_name_that_a_statement_binds_does_not_hide_what_a_callee_reads(statement):
    def exposed(statement):
        tree = psytrans.parse(f"""
subroutine work(a, i)
  integer :: a(3), i, k, inner, outer
  inner(k) = k + i
  outer(i) = inner(2*i)
  {statement}
contains
  pure integer function host_i()
    host_i = i
  end function
end subroutine
""")
        return names(effects_of(tree.nodes[0].nodes).exposed)

    assert exposed(statement) == "i"
    assert exposed(statement.replace("host_i()", "abs(i)").replace("outer(1)", "1")) == ""


@pytest.mark.parametrize(
    "call",
    [
        "date_and_time(values=v)",
        "random_seed(get=v)",
        "execute_command_line('true', .false., exitstat=k, cmdmsg=text)",
    ],
)
def test_an_intrinsic_that_may_leave_old_values_defines_nothing(call):
    tree = psytrans.parse(f"integer v(99), k\ncharacter(9) text\ncall {call}\nend\n")
    effects = effects_of(tree.nodes[0].nodes)
    assert len(effects.writes) > 1
    assert not effects.defined


OPERATORS = """
module things
  type plain
    real :: v
  end type
  type bound
    real :: v
  contains
    procedure :: less
    generic :: operator(-) => less
  end type
  real :: g
  interface operator(.scaled.)
    module procedure scaled
  end interface
  interface operator(+)
    module procedure plus
  end interface
contains
  real function scaled(x)
    real, intent(in) :: x
    scaled = g*x
  end function
  real function plus(x, y)
    type(plain), intent(in) :: x, y
    plus = g
  end function
  real function less(x, y)
    class(bound), intent(in) :: x, y
    less = g
  end function
  subroutine work(x, u, w, fixed, deferred)
    real :: x
    type(plain) :: u
    type(bound) :: w
    character(3), allocatable :: fixed(:)
    character(:), allocatable :: deferred(:)
    {}
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("statement", "is_read"),
    [
        ("print *, .scaled. x", True),
        ("x = sum([real :: .scaled. x])", True),
        ("write (6, '(f8.1)') u + u", True),
        ("print *, w - w", True),
        ("print *, x + x, '.scaled.', x .gt. 1. .and. .true.", False),
        ("print *, u, u%v - 1", False),
    ],
)
def test_an_operator_in_opaque_text_may_be_a_call(statement, is_read):
    node = psytrans.parse(OPERATORS.format(statement)).find("work").nodes[0]
    assert bool(effects_of(node).touching(node.scope.symbol_table.lookup("g"))) == is_read


@pytest.mark.parametrize("name", ["fixed", "deferred"])
def test_a_scalar_reallocates_only_an_array_of_deferred_length(name):
    node = psytrans.parse(OPERATORS.format(f"{name} = 'abc'")).find("work").nodes[0]
    assert may_reallocate(node) == (name == "deferred")


POINTING = """module m
  real, target :: g(9)
  type base; real :: x; end type
  type, extends(base) :: child; real :: y; end type
  type(child) :: z
contains
  subroutine work(i, s)
    i = 1
    {}
    {}
  end subroutine
  function at(i); real, pointer :: at; at => g(i); end function
  subroutine set(x); x = 1; end subroutine
end module"""


@pytest.mark.parametrize(
    ("first", "second", "conflicts"),
    [
        ("at(i) = 1", "s = g(1)", True),
        ("call set(at(i))", "s = g(1)", True),
        ("s = 2*at(i)", "g(1) = 1", True),
        ("z%base%x = 1", "s = z%x", True),
        ("z%base = base(1)", "s = z%x", True),
        ("z%y = 1", "s = z%x", False),
    ],
)
def test_storage_is_seen_through_pointer_results_and_parents(source, first, second, conflicts):
    _, one, other = source(POINTING.format(first, second)).routine().nodes
    assert bool(effects_of(one).conflict_with(effects_of(other))) == conflicts


COMMON = """subroutine work
  real(8) :: a(2), b
  integer :: k
  common /shared/ a, b, k
  call other
  {} = 1
end subroutine
subroutine other
  {}
  common /shared/ x, y
  y = 0
end subroutine"""


@pytest.mark.parametrize(
    ("declared", "met"),
    [
        ("real(8) :: x(2), y", ["b"]),
        ("real(8) :: x, y(0:1)", ["a", "b"]),
        ("integer :: x(6), y", ["k"]),
        ("integer :: x; real(8) :: y", ["a", "b", "k"]),
        ("character :: x; integer :: y", ["a", "b", "k"]),
    ],
)
def test_common_variables_meet_where_their_bytes_do(source, declared, met):
    def meets(name):
        call, assignment = source(COMMON.format(name, declared)).routine().nodes
        return effects_of(call).conflict_with(effects_of(assignment))

    assert list(filter(meets, "abk")) == met
