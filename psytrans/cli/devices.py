"""`psytrans devices`: the OpenCL devices, and the one that would be used."""

from psytrans.cli.flags import Parser, add_config_flags, config_from
from psytrans.opencl.devices import all_devices, choose_device, describe


def main(arguments: list[str]) -> int:
    parser = Parser(
        "psytrans devices",
        description="List the OpenCL devices. A star marks the one that is used;\n"
        "PSYTRANS_DEVICE picks another by its number, its kind or part of its name.",
    )
    add_config_flags(parser)
    chosen = choose_device(config_from(parser.parse_args(arguments)).device)
    for number, device in enumerate(all_devices()):
        print(f"{'*' if device == chosen else ' '} {number}: {describe(device)}")
    return 0
