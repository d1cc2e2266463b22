"""The Datasette plugin and the server around it."""
