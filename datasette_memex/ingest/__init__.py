"""Carries transcripts into the archive, and the archive into the database."""
