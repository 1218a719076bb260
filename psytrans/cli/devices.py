"""`psytrans devices`: the OpenCL devices, and the one that would be used."""

from psytrans.cli.flags import Parser, add_config_flags, config_from
from psytrans.opencl.devices import all_devices, choose_device, describe


def command_parser() -> Parser:
    parser = Parser(
        "psytrans devices",
        description="List the OpenCL devices. A star marks the one that is used;\n"
        "PSYTRANS_DEVICE picks another by its number, its kind or part of its name.",
        epilog="example:\n  PSYTRANS_DEVICE=cpu psytrans devices",
    )
    add_config_flags(parser)
    return parser


def main(arguments: list[str]) -> int:
    chosen = choose_device(config_from(command_parser().parse_args(arguments)).device)
    for number, device in enumerate(all_devices()):
        print(f"{'*' if device == chosen else ' '} {number}: {describe(device)}")
    return 0
