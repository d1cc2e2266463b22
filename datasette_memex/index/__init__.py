"""`memex.db`, which is derived from the archive, and the sync that keeps both up to date."""
