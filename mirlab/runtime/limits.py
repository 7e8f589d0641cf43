"""How much input mirlab accepts. docs/limits.md gives the reasons."""

INPUT_BYTES = 256 << 20
LOG_BYTES = 8 << 30
LOG_LINE_BYTES = 64 << 20
CAPTURE_BYTES = 2 << 30
LINE_LENGTH = 1 << 20
NESTING = 64
SECONDS = 600.0
INSTRUCTIONS = 200_000_000
