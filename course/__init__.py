"""The labs' sources, and the builder that turns them into notebooks."""
