"""Database files: connections, installation and migration, the inbox, locking and atomic replacement."""
