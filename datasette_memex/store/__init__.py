"""The archive and the database. Nothing here knows a transcript format."""
