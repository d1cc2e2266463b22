"""Finds secrets in text: by their own form or the place where they stand, or by a name beside them.

Every rule takes linear time. To keep it so, a repeat in a pattern has an upper bound unless nothing after it
can fail to match.
"""

from . import formats, labelled
from .formats import Finding
from .values import is_secret_argument

# Where findings start together, the earlier rule names the secret.
RULES = (*formats.RULES, *labelled.RULES)

__all__ = ["RULES", "Finding", "is_secret_argument"]
