"""The version of all that is derived from the archive."""

# Raise this when the same bytes would give other rows or tokens. Indexes then rebuild themselves.
PARSER_VERSION = 13
