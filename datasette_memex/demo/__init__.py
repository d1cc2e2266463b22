"""A sample history, written for the project, to look around in."""
