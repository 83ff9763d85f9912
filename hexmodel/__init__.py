"""The mathematics that both solvers share, with no solver."""

from hexmodel.imports.moved import keep_importable

# The modules that a released pickle may name, and where their classes are now.
keep_importable(
    {
        "hexmodel.blocks": "hexmodel.rows.blocks",
        "hexmodel.constraints.inequalities": "hexmodel.constraints.family",
        "hexmodel.graph.text": "hexmodel.graph",
        "hexmodel.graph.text.named_pairs": "hexmodel.graph.label_graph",
        "hexmodel.model": "hexmodel.balls.model",
        "hexmodel.proof": "hexmodel.balls.proof",
        "hexmodel.rules": "hexmodel.graph.rules",
        "hexmodel.structured": "hexmodel.losses.structured_hinge",
    }
)
