"""What the matcher's evidence is worth. `python -m benchmarks.lineage` measures the effect of a change.

Instructions are paired so that their scores add up to the most. Raising a score wins more pairs of that kind, at the
cost of others that cross them. Lowering a threshold shows fewer removals and additions, and more false links.
"""

SAME_OPCODE = 1.0  # Keeps like with like, against an instruction that was converted.
SAME_SHAPE = 0.5  # Tells like opcodes apart by their immediates, against the evidence of registers.
OPERANDS = 2.0  # For all operands in common. Above SAME_OPCODE, so that data flow beats spelling.
HINT = 0.3  # For each of the same result, memory and address. Small, since llc reuses addresses.
BRANCH = 0.5  # A branch that became another kind of branch, against a new one of the old kind.
CONVERSION = 0.1  # Makes a change of opcode worth just more than a removal and an addition.
SAME_VALUE = 1.0  # Both compute one vreg, which counts as much as an opcode.
SUBREGISTER_COPY = 0.1  # Prefers the copy of an INSERT_SUBREG's part to that of its whole.
CLOSE_OPCODE = 0.6  # A shared stem links CMP32rr to CMP32rm alone.
DISTANT_OPCODE = 0.3  # A short one needs a hint.
CLOSE_STEM, DISTANT_STEM = 5, 2  # The letters that each takes.
ENOUGH_TO_CONVERT = 0.6  # One close opcode, or two hints.
RELATED = 0.5  # The share of operands to exceed for a link across blocks, where position is no evidence.
LONGEST_WEIGHED_GAP = 60  # Weighing is quadratic. Longer gaps are first cut up by shape, which is less exact.

# Blocks get a point for each direction in which a neighbour is paired already.
SAME_NUMBER = 0.9  # Under a neighbour, since passes renumber.
SAME_CONTENT = 1.05  # Over a neighbour, to settle ties between twins.
ENOUGH_FOR_BLOCKS = 1.5  # Any two pieces of evidence, never one.
