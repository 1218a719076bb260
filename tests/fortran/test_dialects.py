"""Source as people have it. Each program comes back unchanged, and runs alike when reformatted."""

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir

FIXED = {
    "sequence numbers": (
        f"{'      PROGRAM P':72}00000010\n{'      K = 1':72}+2000020\n"
        f"{'     1  + 3':72}00000030\n      PRINT *, K\n      END\n"
    ),
    "tabs": "\tk = 1 +\n\t1 2\n10\tprint *, k\n\tend\n",
    "blanks in names and keywords": """
      I NTEGER K K
      D O 1 0 I = 1, 3
      K K = I
  1 0 CONTINUE
      DO 20 I = 1.5
      G O T O 30
   30 PRINT *, KK, DO20I
      E N D
""",
    "hollerith": """
      INTEGER A(2)
      DATA A /4HA! B, 4H'; (/
      CALL S(4Hx, y)
      PRINT 10, A
   10 FORMAT (1X,5H!it's, 2A4)
      END
      SUBROUTINE S(K)
      PRINT '(A4)', K
      END
""",
    "a string across lines": "      PRINT *, 'ab\n     &cd!', \"e'f\"\n      END\n",
    "accents before column 72": "      PRINT *, 'é\n     &|'\n      END\n",
    "conditional lines and directives": """
C$    INTEGER L,
C$   &  M
      K = 1
*$    M = 2
      K = K
C$   &  + M
C$OMP PARALLEL
C$OMP+  NUM_THREADS(1)
      PRINT *, K
C$OMP END PARALLEL
      END
""",
    "shared labels and arithmetic if": """
      K = 0
      DO 10 I = 1, 3
      DO 10, J = 1, 2
      IF (I - 2) 10, 5, 10
    5 K = K + 10
   10 K = K + 1
      DO 20 I = 1, 2
   20 IF (I .EQ. 2) K = -K
      PRINT *, K
      END
""",
    "entry, statement functions and storage": """
      BLOCK DATA
      COMMON /C/ A(2), B
      DATA A, B /1., 2*2./
      END
      REAL*8 FUNCTION F(X)
      IMPLICIT REAL*8 (G-H), CHARACTER*2 (S)
      COMMON /C/ A(2), B
      DIMENSION U(2)
      EQUIVALENCE (U(2), V)
      H(Y) = Y*B + A(1)
      U(2) = X
      S = 'ab'
      S(1:1) = 'c'
      F = H(V)
      RETURN
      ENTRY G(X)
      G = -X
      END
      REAL*8 F, G
      PRINT *, F(2.), G(3.)
      END
""",
    "names that look like keywords": """
      REAL IF(2), END, CALLX, FUNCTIONF(2)
      IF(1) = 1
      END = 2
      CALLX = 3
      IF (END .GT. 1.E0.AND.2.EQ.2) FUNCTIONF(1) = 4
      PRINT *, IF(1), END, CALLX, FUNCTIONF(1)
      END
""",
}
FREE = {
    "line ends and marks": "\ufeffk = 1 ! caf\udce9\r\nprint *, k, &\r\n  2\r\nend",
    "several statements on a line": " ; k = 0; do i = 1, 3; k = k + i;; end do; print *, k; end\n",
    "hollerith in a format": "print 10, 1\n10 format (4ha  !, i3)\nend\n",
    "split tokens": "pri&\n&nt *, 'a&\n! note\n  &b!', 1&\n&2\nend\n",
    "constructs": """
        module m
          type :: t
            integer :: k = 1
          contains
            procedure :: a, b
          end type
          interface
            module subroutine later(x)
              real :: x(..)
            end subroutine
          end interface
        contains
          pure integer function a(self)
            class(t), intent(in) :: self
            a = self%k
          end function
          subroutine b(self)
            class(t) :: self
            select type (s => self)
            type is (t)
              s%k = 4
            end select
          end subroutine
        end module
        submodule (m) q
        contains
          module procedure later
            select rank (x)
            rank (1)
              x = -x
            end select
          end procedure
        end submodule
        use m
        type(t) :: v
        real :: x(3)
        call v%b
        forall (i = 1:3) x(i) = i*v%a()
        rows: do concurrent (i = 1:3, j = 1:1, i > 1)
          associate (e => x(i))
            block
              real :: h
              h = e/2
              e = h
            end block
          end associate
        end do rows
        where (x > 5)
          x = 0
        elsewhere (x > 3)
          x = x + 1
        elsewhere
          x = 9
        end where
        call later(x)
        print *, x
        end
        """,
    "operators and literals": """
        use iso_fortran_env, int8 => int8
        integer, parameter :: wp = 8
        logical :: l
        x = 2
        y = -x**2 - (-x)**2 + 2**3**2 - (1 - (2 - 3)) + 8/(4/2)*x**(-1) + x**-2
        l = .not. x > 1 .eqv. .not. (x > 1 .or. .false.)
        print *, y, l, 1d-1, 1.e1_wp, .5, (1., -2.), 'it''s' // "a ""b""\", int(z'1f'), (/ 1, 2 /)
        end
        """,
    "declarations": """
        implicit none (type, external)
        character*3 :: a = 'abc', b*2 = 'de'
        character(2, 1) :: c(2) = ['fg', 'hi']
        integer i /1/, j(2) /2, 3/
        type(integer) :: k = 4
        complex*16 :: z = (1, 2)
        double precision d
        parameter (d = 1d0/3)
        enum, bind(c)
          enumerator :: red = 2, green
        end enum
        z%re = 5
        print *, a, b, c, i, j, k, z, d, green
        end
        """,
    "conditional lines": """
        !$ use omp_lib
        k = 1
        !$ k = k + &
        !$ & 2
        k = k + &
        !$ 10 + &
          20
        print *, k
        end
        """,
}
PROGRAMS = [("p.f", FIXED, kind) for kind in FIXED] + [("p.f90", FREE, kind) for kind in FREE]


@pytest.mark.parametrize(("name", "texts", "kind"), PROGRAMS, ids=[*FIXED, *FREE])
def test_a_program_runs_alike_when_printed_from_the_tree(read, tmp_path, name, texts, kind):
    tree = read(texts[kind], name)
    original, reformatted = psytrans.write(tree), psytrans.write(tree, reformat=True)
    assert run_fortran(tmp_path, {name: reformatted}) == run_fortran(tmp_path, {name: original})
    unknown = [n for n in tree.walk(ir.CodeBlock, declarations=True) if n.source and not n.kind]
    assert all(block.source.is_pinned for block in unknown)
    assert all(block.debug_string() for block in unknown)


def test_reformat_prints_from_the_tree(read):
    tree = read("PROGRAM  p\n     IF(k.GT.1)x=A( 1 )+2\nDOUBLEPRECISION=1\nENDPROGRAM\n")
    assert psytrans.write(tree, reformat=True) == (
        "PROGRAM p\n  IF (k > 1) x = A(1) + 2\n  DOUBLEPRECISION = 1\nEND PROGRAM p\n"
    )


def test_an_assumed_size_array_keeps_its_lower_bound(read):
    (routine,) = read("subroutine s(v, n)\nreal v(-n:*)\nend\n").children
    (bounds,) = routine.symbol_table.lookup("v").datatype.shape
    assert (bounds.lower.debug_string(), bounds.upper) == ("-n", ir.Extent.ASSUMED_SIZE)


def test_wider_fixed_form_lines_are_an_option(read):
    text = f"{'      k = 1':72}+ 2\n      end\n"
    sums = [read(text, "p.f", fixed_width=width).walk(ir.BinaryOperation) for width in (72, 132)]
    assert list(map(len, sums)) == [0, 1]


def test_units_stand_around_a_main_program_with_no_program_line(read):
    tree = read("module m\nend module\nuse m\ncall s\nend\nsubroutine s\nend\n")
    assert [getattr(unit, "form", "module") for unit in tree.children] == [
        "module",
        "program",
        "subroutine",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "real sin(3)\nx = sin(1)\nend\n",
        "x = sin(1, 2)\ncontains\nfunction sin(i, j)\nend function\nend\n",
        "module m\ninterface sin\nmodule procedure f\nend interface\nend\nuse m\nx = sin(1)\nend\n",
        "external sin\nx = sin(1.)\nend\n",
        "function f(sin)\nf = sin(1.)\nend\n",
        "sin(y) = y\nx = sin(1.)\nend\n",
    ],
)
def test_the_users_names_shadow_intrinsics(read, text):
    assert not read(text).walk(ir.IntrinsicCall)


def test_giving_an_intrinsic_a_type_does_not_shadow_it(read):
    assert read("real sin\nx = sin(1.)\nend\n").walk(ir.IntrinsicCall)


def test_a_statement_that_cannot_be_parsed_is_opaque_on_its_own(read):
    tree = read(
        """
        subroutine s(a)
          real :: a(9)[*], b(9)
          do i = 1, 9
            frobnicate b(i) ??
            call k<<<1, 2>>>(b)
            b(i) = a(i)[2]
          end do
          sync all
        end
        """
    )
    (loop,) = tree.walk(ir.Loop)
    assert [type(node) for node in loop.loop_body] == [ir.CodeBlock, ir.CodeBlock, ir.Assignment]
    assert "b" in loop.loop_body[0].get_symbol_names()


@pytest.mark.parametrize("prefix", ["attributes(global)", "pure extrinsic (hpf_local)", "DEVICE_"])
def test_a_routine_with_a_foreign_prefix_is_still_a_routine(read, prefix):
    tree = read(f"module m\ncontains\n{prefix} subroutine s(a)\ndo i = 1, 2\nend do\nend\nend\n")
    assert tree.walk(ir.Loop)[0].scope.name == "s"
    assert prefix.replace(" (", "(") in psytrans.write(tree, reformat=True)


def test_directives_belong_to_their_statements(read):
    tree = read(
        """
        x = 0
        !dir$ ivdep
        !$omp parallel do &
        !$omp& private(x)
        do i = 1, 2
        end do
        !$omp end parallel do
        y = 1
        end
        """
    )
    assert [len(node.directives) for node in tree.children[0]] == [0, 4, 0]


def test_finding_loops_parses_no_assignment(read):
    tree = read("do i = 1, 2\nx = a(i) + 1\nend do\nend\n")
    (loop,) = tree.walk(ir.Loop)
    assert loop.loop_body[0].pending is not None


def test_data_among_the_statements_of_a_block_saves_its_variable(read):
    tree = read("subroutine s\nblock\nreal x\nx = x + 1\ndata x/1./\nend block\nend\n")
    assert tree.walk(ir.Assignment)[0].lhs.symbol.is_static


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.f", "\tk = 1\nc$\tk = k\nc$\t1 + 2\n\tprint *, k\n\tend\n"),
        ("a.f90", "k = 1 &\n!$+ 2 &\n+ 0\nprint *, k\nend\n"),
    ],
)
def test_a_conditional_line_needs_no_blank_after_its_sentinel(read, tmp_path, name, text):
    assert int(run_fortran(tmp_path, {name: text})) == 3
    assert [node.kind for node in read(text, name).walk(ir.CodeBlock)] == ["", "print"]


@pytest.mark.parametrize(
    "expression",
    [
        "-" + "/".join(["a", "b"] * 8),
        "-" + " - ".join(["a", "b*a"] * 8),
        ".not. " + " + ".join(["a"] * 14) + " > b",
        "sum(v(" + " - ".join(["14", *"1" * 13]) + ":2))",
    ],
)
def test_a_long_chain_of_operators_groups_as_gfortran_groups_it(source, expression):
    kind = "logical" if ">" in expression else "real"
    start = "real :: a = 3, b = 2, v(3) = [1, 2, 4]"
    case = source(f"{kind} x\n{start}\nx = {expression}\nprint *, x\nend\n")
    value = case.tree.walk(ir.Assignment)[-1].rhs
    assert not value.walk(ir.CodeBlock)
    for operation in value.walk(ir.Operation):
        operation.has_explicit_grouping = True
    case.assert_runs_like_original()
