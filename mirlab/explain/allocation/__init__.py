"""What the register allocator did with each vreg, and why it spilled."""
