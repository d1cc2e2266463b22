"""Questions about the history, as functions over a read-only connection to the index."""
