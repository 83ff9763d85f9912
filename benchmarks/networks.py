"""The case of the speed benchmark in which a network takes a training step."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

from benchmarks.datasets import load_paths
from benchmarks.figures import Figure, ratio
from benchmarks.timing import best_times

WIDTH = 512
STEPS = 10


def network() -> Iterator[Figure]:
    """an AdamW step on ImCLEF07A, exactly one, with two layers of 512 units and no dropout; against a sigmoid head"""
    import torch
    from torch import nn

    from hexembed.nn import BallHead, CRFHead

    split = load_paths("imclef07a")
    X, Y = torch.tensor(split.X).float(), torch.tensor(split.Y).float()

    def steps(head: nn.Module, loss_of: Callable[..., Any], n_rows: int) -> Callable[[], None]:
        model = nn.Sequential(nn.Linear(X.shape[1], WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU(), head)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        def run() -> None:
            for batch in torch.randperm(len(X))[: STEPS * n_rows].split(n_rows):
                optimizer.zero_grad()
                loss_of(model(X[batch]), Y[batch]).backward()
                optimizer.step()

        return run

    for n_rows in 128, 256:
        crf, balls = CRFHead(split.graph, WIDTH), BallHead(split.graph, WIDTH)
        plain = steps(nn.Linear(WIDTH, Y.shape[1]), nn.BCEWithLogitsLoss(), n_rows)
        of_plain, of_crf, of_balls = best_times(plain, steps(crf, crf.loss, n_rows), steps(balls, balls.loss, n_rows))
        yield ratio(f"{n_rows} rows: CRFHead / plain", of_crf / STEPS, of_plain / STEPS, at_most=1.5)
        yield ratio(f"{n_rows} rows: BallHead / plain", of_balls / STEPS, of_plain / STEPS)


ALL = [network] if find_spec("torch") else []
