"""Turn features as files hold them into rows of about unit length."""

from hexembed.features.encoder import FeatureEncoder
from hexembed.features.numbers import NumericColumns
from hexembed.features.terms import TermColumn

__all__ = ["FeatureEncoder"]

# The names that pickles of release 0.1.0 have for these classes.
_Numbers = NumericColumns
_Terms = TermColumn
