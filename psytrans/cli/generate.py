"""The generator: read Fortran, transform it, and write the result."""

import sys
from pathlib import Path

from psytrans.cli.depfile import write_depfile
from psytrans.cli.dump import write_dumps
from psytrans.cli.files import STANDARD_OUTPUT, is_stream, require_unread, write_output
from psytrans.cli.flags import config_from, generator_parser, project_from, steps_from
from psytrans.cli.pipeline import Pipeline
from psytrans.cli.plan import plan_outputs
from psytrans.cli.process import collect_rarely, start_logging


def main(arguments: list[str]) -> int:
    collect_rarely()
    parser = generator_parser()
    options = parser.parse_intermixed_args(arguments)
    config = config_from(options)
    plan = plan_outputs(options, config, parser)
    start_logging(options)
    project = project_from(options, config)
    pipeline = Pipeline(options, config, project, steps_from(options))
    with pipeline.steps.in_force(config, project):
        if options.out_dir:
            # multiprocessing is slow to load, and one file does without it.
            from psytrans.cli.batch import generate_many

            return generate_many(pipeline, plan)
        return _generate_one(pipeline, options.inputs[0], options.output or STANDARD_OUTPUT)


def _generate_one(pipeline: Pipeline, source: Path, output: Path) -> int:
    result = pipeline.run(source)
    write_dumps([result.dump], pipeline.options)
    if result.error:
        sys.stdout.flush()
        print(result.error, file=sys.stderr)
        return 1
    outputs = [(output, result.text), *result.extras]
    for path, _ in outputs:
        require_unread(path, result.dependencies)
    # It comes first, since a build would trust an output whose depfile could not be written.
    if depfile := pipeline.options.depfile:
        files = (path for path, _ in outputs if path is output or not is_stream(path))
        write_depfile(depfile, dict.fromkeys(files, result.dependencies))
    for path, text in outputs:
        write_output(path, text)
    return 0
