"""Cleaning, redacting, folding and tokenising text. The index and queries share these functions."""
