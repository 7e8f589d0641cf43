"""Drawing: the CFG, the diff, the explorer and the report."""
