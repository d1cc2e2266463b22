"""The `memex` command."""
