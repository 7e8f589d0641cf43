"""The backend's work as pandas DataFrames. Each table's docstring lists its columns.

Each line names a function in `mirlab.explain`. The explorer offers the tables in this order.
"""

from mirlab.tables.frames import DECLARED as _DECLARED
from mirlab.tables.frames import table as _table

vregs = _table("contents.vregs", after="finalize-isel")
instructions = _table("contents.instructions")
blocks = _table("contents.blocks", of_final_code="final_blocks")
passes = _table("contents.passes")
selection = _table("selection.selection")
# These take a second compile, and have several rows for each instruction.
combines = _table("combines.combines", first="block stage action before after", in_explorer=False)
trail = _table("combines.trail.trail", first="ir stage node instruction", in_explorer=False)
remarks = _table("remarks.remarks", first="pass_name name message")
# The Why pane shows it, one pass at a time.
decisions = _table(
    "decisions.decisions", first="pass_name decision reason block instruction detail", in_explorer=False
)
class_changes = _table("classes.class_changes")
cse = _table("cse.cse", first="vreg decision reason instruction detail")
hoisting = _table("hoisting.hoisting", first="loop decision reason instruction detail")
copies = _table("copies.copies")
phis = _table("phis.phis")
implicit_operands = _table("implicit.implicit_operands")
mux_expansions = _table("muxes.mux_expansions")
# These three are large, and take a second compile.
schedule = _table(
    "scheduling.schedule", first="position_before position_after reason instruction detail", in_explorer=False
)
dependences = _table("scheduling.dependences", first="kind latency source target detail", in_explorer=False)
schedule_regions = _table(
    "scheduling.schedule_regions",
    first="pass_name block region pressure_set pressure_before pressure_after limit",
    in_explorer=False,
)
# The Registers pane draws it.
pressure = _table("allocation.pressure.pressure", in_explorer=False, needs_registers=True)
assignments = _table("allocation.assignments.assignments", needs_registers=True)
spills = _table(
    "allocation.spills.spills",
    first="vreg kind block loop_depth reason pressure limit still_in detail",
    needs_registers=True,
)
frame = _table("frame.frame")
loops = _table("costs.loops.loops")
changes = _table("costs.changes.changes")
options = _table("options.options", in_explorer=False)  # It takes hundreds of compiles.
lineage = _table("lineage.lineage")
register_classes = _table("register_classes.register_classes")
copy_matrix = _table("copy_matrix.copy_matrix")

__all__ = sorted(_DECLARED)
