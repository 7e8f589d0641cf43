"""The questions that a history can ask of its compile.

`history.origin.ask("remarks", ...)` calls `answer(captured, ...)` in `remarks.py`. A new question is a new file.
"""
