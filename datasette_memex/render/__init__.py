"""Turns transcript text into HTML, Markdown and JSON in which it is only ever text. Imports no Datasette."""
