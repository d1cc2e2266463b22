"""Chat models, which write summaries and answers."""
