"""`python -m datasette_memex.ingest`, which a server runs for each full sync."""
