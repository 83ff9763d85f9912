"""Output layers for PyTorch that obey a label graph. They need the extra ``torch``."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(f"Training a network needs an extra: pip install 'hexembed[torch]'. ({error})") from None

from hexembed.nn.ball_head import BallHead
from hexembed.nn.crf_head import CRFHead

__all__ = ["BallHead", "CRFHead"]
