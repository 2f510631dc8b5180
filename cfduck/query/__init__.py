"""The query pipeline that Python, the CLI, HTTP and the public SQL macros share."""
