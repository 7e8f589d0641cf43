"""How much input mirlab accepts, and how much it keeps. docs/reference/limits.md lists them for users."""

INPUT_BYTES = 256 << 20
LOG_BYTES = 8 << 30
LOG_LINE_BYTES = 64 << 20
CAPTURE_BYTES = 2 << 30
LINE_LENGTH = 1 << 20
NESTING = 64
SECONDS = 600.0
INSTRUCTIONS = 200_000_000
PROGRAM_SECONDS = 10.0
PROGRAM_MEMORY_BYTES = 2 << 30
PROGRAM_OUTPUT_BYTES = 64 << 20
KEPT_BYTES = 2 << 30
RESTING_SECONDS = 300
