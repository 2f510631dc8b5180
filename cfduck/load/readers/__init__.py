"""Readers convert a source to a TextTable of text: sources.py locates the data, and formats.py parses it."""
