"""Search by meaning: embeds messages and finds the nearest ones."""
