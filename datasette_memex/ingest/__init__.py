"""Keeps `python -m datasette_memex.ingest`, which a server of an earlier release runs after an upgrade."""
