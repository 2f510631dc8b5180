"""Loading files: readers/ converts a file to a table of text, layouts/ maps its columns to fields, and pipeline.py
runs the five stages in sql/load.
"""
