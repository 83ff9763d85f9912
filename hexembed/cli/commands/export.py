"""The command ``export``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import tell


@click.command(short_help="Write a saved model as an ONNX file.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.option("-o", "--output", type=options.FILE, metavar="FILE", required=True, help="The ONNX file to write.")
def export(path: str, output: str) -> None:
    """Write MODEL as a file that predicts with onnxruntime alone, and obeys the rules. It needs the extra onnx.

    The input is "X", and the outputs are "labels" and "probabilities". The metadata names the columns, the labels
    and the rules. The file is tried beside the model, and is written only if they agree.

    \b
    Example:
      hexembed export shop.model -o shop.onnx
    """
    from hexembed.export import export_onnx
    from hexembed.io.output import check_writable
    from hexembed.saving import load

    check_writable(output, path)
    export_onnx(load(path), output)
    tell(f"Wrote {output}. Its metadata names the columns of the input, the labels and the rules.")
