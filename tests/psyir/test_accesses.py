"""What a node reads and writes, in the form that scripts ask for."""

from psytrans.analysis import AccessType, accesses_by_variable
from psytrans.fortran import parse_expression
from psytrans.psyir import Loop, Signature


def test_accesses_are_grouped_by_variable(work):
    loop = work.walk(Loop)[1]
    accesses = accesses_by_variable(loop)
    assert accesses.all_signatures == ["a", "b", "i", "j", "n", "scale"]
    assert (accesses.is_written("B"), accesses.is_read("b")) == (True, False)
    counter = accesses[Signature("i")]
    assert [access.node for access in counter.all_write_accesses] == [loop]
    assert counter[-1].access_type is AccessType.READ


def test_a_signature_has_names_and_no_subscripts():
    signature, indices = parse_expression("A(1)%b%c(2:3, 4)").get_signature_and_indices()
    assert (signature, signature.var_name) == (Signature(["a", "b", "c"]), "a")
    assert [len(part) for part in indices] == [1, 0, 2]


def test_a_signature_is_indexed_by_name():
    signature = Signature("Grid%Sub%nx")
    assert (len(signature), signature[0], signature[1:]) == (3, "grid", Signature("sub%nx"))
