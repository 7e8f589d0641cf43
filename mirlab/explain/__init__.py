"""Why the backend did what it did, as plain records."""
