"""`psytrans runtime`: the Fortran that the output of --opencl is built with."""

from psytrans.cli.files import STANDARD_OUTPUT, output_path, write_output
from psytrans.cli.flags import Parser
from psytrans.opencl.fortran_program import runtime_source


def command_parser() -> Parser:
    parser = Parser(
        "psytrans runtime",
        description="Write the module psytrans_runtime, which the output of --opencl uses.",
        epilog="example:\n  psytrans runtime -o runtime.f90\n"
        "  gfortran runtime.f90 out.f90 main.f90 -lOpenCL",
    )
    parser.add_argument(
        "-o", dest="output", type=output_path, metavar="FILE", help="default: stdout"
    )
    return parser


def main(arguments: list[str]) -> int:
    output = command_parser().parse_args(arguments).output
    write_output(output or STANDARD_OUTPUT, runtime_source())
    return 0
