"""Turn features as files hold them into rows of about unit length."""

from hexembed.features.encoder import FeatureEncoder
from hexembed.pickling import released_getattr

__all__ = ["FeatureEncoder"]
__getattr__ = released_getattr(__name__)
