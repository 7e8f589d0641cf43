"""Many snapshots of a function, as values: steps, histories, traces and logs."""
