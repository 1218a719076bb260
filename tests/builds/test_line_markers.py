"""--line-markers, as the real compilers read them."""

import re

import pytest

#: It moves every line after the first assignment.
GROW = """
    from psytrans.psyir import Assignment
    def trans(psyir):
        for assignment in psyir.walk(Assignment):
            for _ in range(3 * (assignment.rhs.debug_string() == "1")):
                assignment.parent.children.insert(assignment.position, assignment.copy())
    """
FREE = """\
\ufeffimplicit none
integer :: k
k = 1
print '(a)', 'one &
  ! between
  &string'
#ifdef A
k = 1
#else
k = 1; k = 1
#endif
k = k + & ! more
  2
k = VALUE
end
"""
FIXED = """\
      implicit none
      integer k
      k = 1
      print '(a)', 'one ' //
C     between
     &  'string'
#ifdef A
      k = 1
#else
\tk = 1
#endif
   10 k = k +
\t1 2
      k = VALUE
      end
"""


@pytest.mark.parametrize("compiler", ["gfortran", "flang-new-19"])
@pytest.mark.parametrize(("suffix", "text"), [(".F90", FREE), (".F", FIXED)], ids=["free", "fixed"])
def test_an_error_names_the_users_line_in_either_branch(site, compiler, suffix, text):
    site.write("grow.py", GROW)
    (site.folder / f"my source{suffix}").write_text(text)
    site(f"psytrans -s grow.py --line-markers 'my source{suffix}' -o out{suffix}")
    assert site(f"{compiler} -DVALUE=2 out{suffix} && ./a.out") == "one string\n"
    for flag in ("-DA", "-UA"):
        printed = site(f"{compiler} {flag} -c out{suffix}", 1)
        assert re.findall(r"my source\.\w+:(\d+):", printed) == ["14"]


def test_quotes_in_a_name_stay_text(site):
    site.write('a"\\b.f90', "implicit none\nk = 1\nend\n")
    site("psytrans --line-markers a*b.f90 -o out.f90")
    assert site("gfortran -c out.f90", 1).startswith('a"\\b.f90:2:')
