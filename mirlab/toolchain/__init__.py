"""Finding, installing and running llc, clang and dot."""
