"""Transcript formats: bytes in, plain events out. Nothing here knows SQL."""
