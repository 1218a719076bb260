"""Every node and symbol prints in four formats."""

import json

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.psyir.fields import attribute, child
from psytrans.psyir.views import FORMATS
from psytrans.transformations import OMPParallelLoopTrans, OpenCLTrans

TEXT = """\
subroutine work(n, a, b, p)
  integer, parameter :: wp = kind(0d0)
  real(wp), intent(inout) :: a(0:n, n), b(:, 2:)
  real, pointer, contiguous :: p(:)
  do j = 1, n
    do i = 1, n
      a(i, j) = sqrt(a(i, j))
    end do
  end do
  call other(a(:, 1), a(1, :), b, key=p)
end subroutine
"""


@pytest.fixture
def work():
    return psytrans.parse(TEXT).walk(ir.Routine)[0]


def details(thing):
    return json.loads(thing.view(format="json"))["details"]


def test_the_four_formats(work):
    bound = work.walk(ir.IntrinsicCall)[0].arguments[0].indices[0]
    assert bound.view() == "Reference[name=i]\n" == f"{bound!r}\n"
    assert bound.view(format="names") == "Reference i\n"
    assert bound.view(format="debug") == "Reference[name=i] {type=integer(4)}\n"
    assert json.loads(bound.view(format="json")) == {
        "kind": "Reference",
        "name": "i",
        "role": "",
        "fields": {"name": "i"},
        "details": {"type": "integer(4)"},
        "children": [],
    }
    assert repr(work.children[1]) == "Call[name=other]"
    assert work.view(1, indent="..", format="names").startswith("..Routine work\n....Loop j\n")
    with pytest.raises(psytrans.PsytransError, match="default, names, debug, json"):
        work.view(format="xml")


def test_json_nests_as_the_tree_does(work):
    def kinds(data):
        return [data["kind"], *map(kinds, data["children"])]

    def classes(node):
        return [type(node).__name__, *map(classes, node.children)]

    data = json.loads(work.children[0].view(format="json"))
    assert kinds(data) == classes(work.children[0])
    roles = [part["role"] for part in data["children"]]
    assert roles == ["start_expr", "stop_expr", "step_expr", "loop_body"]


def test_a_new_class_needs_only_its_fields():
    class Assertion(ir.Statement):
        message: str = attribute("")
        colour: str = attribute("", compare=False)
        condition: ir.DataNode = child(0)

    node = Assertion([ir.Literal("true", ir.BOOLEAN_TYPE)], message="a b", colour="red")
    assert repr(node) == "Assertion[message='a b']"
    first, second = node.view(format="debug").splitlines()
    assert "colour=red" in first
    assert second.startswith("    condition: Literal[value=true")


def test_symbols(work):
    table = work.symbol_table
    expected = "DataSymbol[name=a, datatype=real(wp), dimension(0:n, n), interface=argument(inout)]"
    assert repr(table.lookup("a")) == expected
    assert details(table.lookup("b")) == {
        "type": "real(8)",
        "rank": 2,
        "shape": [":", "2:"],
        "contiguous": "unknown",
        "origin": "<source>:3",
    }
    assert details(table.lookup("p"))["contiguous"] is True
    assert details(table.lookup("i"))["origin"] == "undeclared"
    new = table.new_symbol("t", symbol_type=ir.DataSymbol, datatype=ir.REAL_TYPE)
    assert details(new)["origin"] == "generated"
    assert table.view("names").split()[1::2] == ["a", "b", "i", "j", "n", "other", "p", "t", "wp"]
    assert expected in work.view(format="debug")
    assert "Symbol" not in work.view()


def test_shapes_and_contiguity_of_expressions(work):
    column, row, assumed, pointer = map(details, work.children[1].arguments)
    assert (column["shape"], column["contiguous"]) == (["n + 1"], True)
    assert (row["shape"], row["contiguous"]) == (["n"], "unknown")
    assert (assumed["rank"], assumed["contiguous"]) == (2, "unknown")
    assert (pointer["keyword"], pointer["contiguous"]) == ("key", True)


def test_the_parallel_mapping_of_loops(work):
    outer, inner = work.walk(ir.Loop)
    assert details(outer) == {
        "mapping": "in order",
        "address": "work.loop1",
        "origin": "<source>:5",
    }
    with ir.transaction(keep=False):
        OMPParallelLoopTrans().apply(outer)
        assert details(outer)["mapping"].startswith("omp parallel do")
        assert details(inner)["mapping"] == "in order"
    OpenCLTrans().apply(work)
    assert {details(loop)["mapping"] for loop in (outer, inner)} == {"work-items of work_a_kernel"}


@pytest.mark.parametrize("format", FORMATS)
def test_a_deep_expression_and_a_detached_one(format):
    tree = psytrans.parse("x = a" + " &\n + a" * 1200 + "\nend\n")
    value = tree.walk(ir.Assignment)[0].rhs
    assert len(value.copy().view(format=format).splitlines()) == 2401
