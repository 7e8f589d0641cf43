"""The rules behind `verify`, a few related ones to a file."""
