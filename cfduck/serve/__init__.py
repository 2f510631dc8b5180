"""The HTTP server. It opens the file read-only: posted data is pending in the inbox until the next refresh."""

from cfduck.serve.app import create_app

__all__ = ["create_app"]
