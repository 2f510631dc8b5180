"""The command line: it parses flags, calls the API and formats the results."""
