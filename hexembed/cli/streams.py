"""Answer for a file a chunk at a time: check all of it first, and then write as it is read again."""

from collections.abc import Callable, Iterable, Iterator

from tqdm import tqdm

from hexembed.cli import predictions
from hexembed.cli.decision_options import Target
from hexembed.cli.messages import on_terminal
from hexembed.cli.records import Record
from hexembed.data.request import Unlabelled


def answer(
    chunks: Iterable[Unlabelled], records_of: Callable[[Iterable[Unlabelled]], Iterator[Record]], target: Target
) -> None:
    """Write a record for each row. A fault anywhere in the file is found before any work is done or line written."""
    n_rows = 0
    with tqdm(desc="Checking", unit=" rows", leave=False, disable=not on_terminal()) as bar:
        for chunk in chunks:
            n_rows += chunk.X.shape[0]
            bar.update(chunk.X.shape[0])
    # Where the answers scroll by on the terminal, they are the progress.
    is_shown = on_terminal() and not target.is_terminal
    with tqdm(records_of(chunks), "Answering", n_rows, unit=" rows", leave=False, disable=not is_shown) as records:
        predictions.write(records, target)
