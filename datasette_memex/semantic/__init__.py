"""Keeps `python -m datasette_memex.semantic.worker`, which a server of an earlier release runs."""
