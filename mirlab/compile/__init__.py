"""From anything that a user can name to one immutable description of a compile."""
