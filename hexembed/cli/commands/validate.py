"""``hexembed validate``: the validation suite's own command, with every form of graph file."""

import hexembed
from hexmodel.imports.shadowing import require_ours

require_ours("validation")

from validation.command import make_command  # noqa: E402

command = make_command(lambda path: hexembed.read_graph(path))
command.short_help = "Prove the paper's claims, and test the solvers."
