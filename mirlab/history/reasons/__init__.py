"""Dividing `-debug` output among the passes, matching it with a history's steps, and keeping it in saved logs."""
