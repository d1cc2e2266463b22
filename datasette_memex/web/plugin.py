"""Hooks that Datasette calls."""
