"""A stretch of a text."""

Span = tuple[int, int]  # a start and an end, in characters
