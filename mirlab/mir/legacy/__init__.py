"""MIR from before 2018, rewritten in today's syntax."""
