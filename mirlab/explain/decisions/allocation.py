"""The coalescer, the greedy allocator, and copy propagation after them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import count

from mirlab.explain.decisions.locating import definitions, plain
from mirlab.explain.decisions.patterns import Finding, Vocabulary, declined, done, matches
from mirlab.history import Step
from mirlab.mir import MachineFunction


def _slots(function: MachineFunction) -> dict[str, int]:
    """The position at each slot index. A dump lacks them if they were given out just before the pass."""
    if function.slots:
        return {str(slot): position for position, slot in enumerate(function.slots)}
    found, slots = {}, count(0, 16)
    for span in function.spans:
        next(slots)
        for position in span:
            instruction = function.instructions[position]
            if not (instruction.is_debug or instruction.in_bundle or instruction.opcode == "PSEUDO_PROBE"):
                found[str(next(slots))] = position
    return found


def _find_slots(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """Each merge renames registers, so only the slot index tells which copy LLVM means."""
    slots, code = _slots(step.before), step.before.instructions
    for each in findings:
        position = slots.get(each.facts["slot"], -1)
        if position >= 0 and code[position].opcode in ("COPY", "SUBREG_TO_REG"):
            each.position = position
        else:
            each.side = None
        if (clash := slots.get(each.facts.get("clash", ""))) is not None:
            where = step.before.block_at(clash).number
            each.remark = f"They clash at `{plain(code[clash].text)}` in bb.{where}."
        yield each


_OVERLAP = (
    "Its two registers hold different values at the same time, so they cannot be one, and the copy stays."
)
COALESCER = Vocabulary(
    opens=("{slot}B\t{instruction*}",),
    closes=("Trying to inflate {}",),
    until="********** INTERVALS",
    asides=(
        done(
            "joined",
            "erased:\t{slot}r\t{}COPY {}",
            means="Merging the registers of another copy made this one needless too.",
        ),
        done(
            "dead",
            "Deleting dead def {slot}r\t{}COPY {}",
            means="Nothing reads its result any more, so it was erased.",
        ),
    ),
    verdicts=(
        done(
            "joined",
            "Success: {source} -> {target}",
            means="{source} was merged into {target}, so the copy is gone.",
        ),
        done(
            "rematerialized",
            "Remat: {new*}",
            means="Its registers were not merged, but the value is cheap to compute again, so it became `{new}`.",
        ),
        done(
            "commuted",
            "removeCopyByCommutingDef: {}",
            "Trivial!",
            means="Swapping the operands of the instruction that defines its source made it needless.",
        ),
        done("redundant", "Trivial!", means="Its destination already holds the value, so it was erased."),
        done(
            "moved",
            "removePartialRedundancy: Move the copy to %bb.{target}\t{}",
            means="Only the path through bb.{target} needs it, so it moved there.",
        ),
        done(
            "redundant",
            "removePartialRedundancy: Remove {}",
            means="On each path its destination already holds the value.",
        ),
        done("dead", "Copy is dead.", means="Nothing reads its result, so it was erased."),
        done(
            "undefined",
            "Eliminating copy of <undef> value",
            means="It copies an undefined value, so no copy is needed.",
        ),
        done(
            "undefined",
            "Replaced copy of <undef> {}",
            means="It copies an undefined value, so no copy is needed.",
        ),
        done(
            "joined",
            "Copy already coalesced: {}",
            means="Earlier merges made its two registers one, so it was erased.",
        ),
        declined(
            "physical",
            "Considering merging {source} with {target}",
            "Can only merge into reserved registers.",
            means="The coalescer does not merge a vreg with a register that can be allocated. "
            "The copy will still vanish if the allocator gives {target} to {source}.",
        ),
        declined(
            "reserved",
            "Cannot join complex intervals {}",
            means="A vreg is merged with a reserved register only if it holds a single value, and this one holds more.",
        ),
        declined(
            "reserved",
            "Considering merging {source} with {target}",
            "Interference!",
            means="{source} cannot be replaced by the reserved {target} everywhere that it is live.",
        ),
        declined("interference", "interference at {}@{clash}r", "Interference!", means=_OVERLAP),
        declined("interference", "Interference!", means=_OVERLAP),
        declined(
            "incompatible",
            "Not coalescable.",
            means="No register could stand for both sides: their classes or subregisters do not fit, or both are physical.",
        ),
        declined(
            "incompatible",
            "No {}are available for allocation",
            means="The class that fits both sides has no register to allocate.",
        ),
        declined(
            "target",
            "Subtarget bailed {}",
            means="The target refused the merge, which it may do to keep a scarce class free.",
        ),
    ),
    retries=("slot",),
    revise=_find_slots,
)

_QUEUED = "queuing new interval: {new} {}"
_ASSIGNED = "assigning {} to {register}:{}"
_WEIGHED = "{vreg}, of weight {shown},"
_EVICTS = done(
    "evicts",
    "evicting {} interference: {}",
    _ASSIGNED,
    means=_WEIGHED + " took {register} from {victims}.",
)
_EVICTED = done(
    "evicted",
    means=_WEIGHED + " lost {register} to {winner}, of weight {winner_weight}, and went back into the queue.",
)


def _shown(weight: str) -> str:
    return f"{float(weight):.3g}"


def _follow_vregs(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """Names the vreg that each piece came from, and gives each evicted vreg a finding of its own."""
    originals = {name: name for name in definitions(step.before)}
    weights: dict[str, str] = {}
    for each in findings:
        facts, vreg = each.facts, each.facts["vreg"]
        for line in matches("From original {name}", each.said):
            originals[vreg] = line["name"]
        new = [line["new"] for line in matches(_QUEUED, each.said) if line["new"] not in weights]
        # Erasing a dead instruction may break another vreg into pieces, which join the queue too.
        broken = {
            originals.get(line["name"]) for line in matches("Split {} components: {name} {}", each.said)
        }
        if vreg in originals and broken <= {None, originals[vreg]}:
            originals |= {name: originals[vreg] for name in new if name not in originals}
        if "weight" in facts:
            weights[vreg], facts["shown"] = facts["weight"], _shown(facts["weight"])
        facts["pieces"] = ", ".join(new)
        found = [each]
        if each.pattern is _EVICTS:
            victims = [line["name"] for line in matches("unassigning {name} from {}", each.said)]
            facts["victims"] = " and ".join(victims)
            lost = {"register": facts["register"], "winner": vreg, "winner_weight": facts["shown"]}
            for name in filter(weights.get, victims):
                own = {"vreg": name, "weight": weights[name], "shown": _shown(weights[name])}
                found.append(Finding(_EVICTED, lost | own, each.said))
        for one in found:
            name = one.facts["vreg"]
            if (original := originals.get(name, name)) != name:
                one.facts["original"], one.remark = original, f"{name} is a piece of {original}."
        yield from found


_SPLIT = _WEIGHED + " was split into {pieces}"
GREEDY = Vocabulary(
    opens=(
        "selectOrSplit {}:{vreg} {} weight:{weight}",
        "selectOrSplit {}:{vreg} {} weight:{weight} w={}",
        "=> Profitable.\nunassigning {vreg} from {old}:{}",
    ),
    closes=("Trying to reconcile hints for: {}", "Checking profitability:", "For Slot{}", "********** {}"),
    verdicts=(
        done(
            "hint",
            "=> Profitable.",
            _ASSIGNED,
            means="At the end {vreg} moved from {old} to {register}, the register of a vreg that it is copied to or from.",
        ),
        done(
            "recolored",
            "Try last chance recoloring {}",
            means=_WEIGHED
            + " could be neither split nor spilled, so the allocator tried moving other vregs to free a register.",
        ),
        done(
            "rematerialized",
            "Inline spilling {}",
            "0 registers to spill after remat.",
            means=_WEIGHED + " got no register, and is computed again at each use.",
        ),
        done(
            "spilled",
            "Inline spilling {}",
            means=_WEIGHED + " got no register, and was spilled to the stack.",
        ),
        _EVICTS,
        done(
            "split-region",
            "Split for {register} in {} bundles{}",
            _QUEUED,
            means=_SPLIT + ", so that one piece can have {register} in the blocks where that is free.",
        ),
        done(
            "split-region",
            "Split for compact region {}",
            _QUEUED,
            means=_SPLIT + ", to set the blocks that use it apart from those that it only passes.",
        ),
        done(
            "split-local",
            "Best local split range: {}",
            _QUEUED,
            means=_SPLIT + " within its block, around a run of close uses.",
        ),
        done(
            "split-instructions",
            "Split around {} individual instrs.",
            _QUEUED,
            means=_SPLIT + ", around single instructions that restrict its register.",
        ),
        done(
            "split-blocks",
            "useIntv {}",
            _QUEUED,
            means=_SPLIT + ", with a piece for each block that gains by one.",
        ),
        declined(
            "deferred",
            "wait for second round",
            means=_WEIGHED
            + " found no free register and could evict nothing. It waits until the others have had a turn.",
        ),
        done(
            "missed-hint",
            "missed hint {hint}",
            _ASSIGNED,
            means=_WEIGHED + " got {register}. It would have preferred {hint}, which was not free.",
        ),
        done("assigned", _ASSIGNED, means=_WEIGHED + " got {register}, which was free."),
    ),
    revise=_follow_vregs,
)

_READ = declined(
    "needed", "MCP: Copy is used - not dead: {}", means="A later instruction reads its result, so it stays."
)


def _find_blocks(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """LLVM announces each block, but not its number. It calls an instruction by its latest text."""
    starts = [line.start() for line in matches("MCP: BackwardCopyPropagateBlock{}", text)]
    blocks = step.before.blocks if len(starts) == len(step.before.blocks) else ()
    first_text: dict[tuple[int, str], str] = {}
    previous = None
    for each in findings:
        facts, index = each.facts, bisect_right(starts, each.offset) - 1
        if blocks:
            facts["block"] = str(blocks[index].number)
        facts["instruction"] = first_text.get((index, plain(facts["instruction"])), facts["instruction"])
        for line in matches("MCP: After {}: {new*}", each.said):
            first_text[index, plain(line["new"])] = facts["instruction"]
        # A register is read one part at a time.
        if each.pattern is not _READ or previous != (index, each.said):
            yield each
        previous = index, each.said


COPY_PROPAGATION = Vocabulary(
    opens=(
        "MCP: Replacing {old}\nwith {new}\nin {instruction*}\nfrom {copy*}",
        "MCP: copy is a NOP, removing: {}{instruction*}",
        "MCP: Removing copy due to {}: {}{instruction*}",
        "MCP: Copy is used - not dead: {}{instruction*}",
        "MCP: Copy source overlap with dest in {instruction*}",
    ),
    closes=("MCP: {}CopyPropagateBlock{}",),
    verdicts=(
        done(
            "propagated",
            "MCP: Replacing {}",
            means="It now names {new} in place of {old}, which bypasses `{copy}`.",
        ),
        done(
            "redundant",
            "MCP: copy is a NOP{}",
            means="Its destination already holds the value, so it was erased.",
        ),
        done(
            "dead",
            "MCP: Removing copy due to regmask {}",
            means="A call overwrites its result before anything reads it.",
        ),
        done(
            "dead",
            "MCP: Removing copy due to no live-out {}",
            means="Nothing reads its result after this, so it was erased.",
        ),
        _READ,
        declined(
            "overlap",
            "MCP: Copy source overlap {}",
            means="It could read an earlier copy's source, but it overwrites a part of that register.",
        ),
    ),
    revise=_find_blocks,
)
