"""Query parsing, ranking and snippets."""
