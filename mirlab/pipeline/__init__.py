"""Many snapshots of a function: capturing them, reading logs, diffs and lineage."""
