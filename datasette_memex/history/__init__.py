"""Reading sessions and projects."""
