import { linesOf } from "./parts.js";

const [CHARACTER_WIDTH, NODE_PADDING, NODE_HEIGHT, RANK_HEIGHT, NODE_GAP] = [6.65, 14, 30, 44, 10];
const WIDEST_NODE = 30;
const MOST_NEIGHBOURS = 12;
/** In a larger graph the entry token has no edges, which would cross it from end to end. Its users name it anyway. */
const SMALL_GRAPH = 32;
const SWEEPS = 8;

/** The name of the node that gives an operand such as "t7:1". @param {string} words */
export function sourceOf(words) {
  return words.split(":")[0];
}

/** What a stage or one of its rewrites shows, by name. @param {DagBlock} block @param {DagStage} stage @param {Rewrite} [rewrite] */
export function shownNodes(block, stage, rewrite) {
  /** @type {Map<string, ShownNode>} */
  const shown = new Map();
  const nodeAt = (/** @type {number | string} */ line) => block.nodes[Number(line)];
  const show = (/** @type {DagNode} */ node, change = "", note = "") => shown.set(node[0], { node, change, note });
  if (!rewrite) {
    for (const node of stage.nodes.map(nodeAt)) show(node, ...(stage.marks[node[0]] ?? []));
    for (const node of stage.gone.map(nodeAt))
      show(node, "removed", stage.heirs[node[0]] && `replaced by ${stage.heirs[node[0]]}`);
    return shown;
  }
  for (const node of stage.nodes.map(nodeAt)) show(node, "context", "as it is at the end of the stage");
  const [old] = rewrite.before.map(nodeAt);
  // A node whose operand is legalized, or whose chain alone is replaced, may well stay.
  const stays = stage.nodes.some((line) => nodeAt(line)[0] === old[0]);
  show(old, rewrite.action === "cannot select" ? "unselected" : stays ? "modified" : "removed", "before this rewrite");
  for (const node of (rewrite.created ?? []).map(nodeAt)) show(node, "added", "created on the way");
  const isNamed = rewrite.evidence === "observed";
  for (const node of rewrite.after.map(nodeAt))
    show(node, isNamed ? "replaced" : "added", isNamed ? `replaces ${old[0]}: ${old[2]}` : "created meanwhile");
  const previous = block.stages[block.stages.indexOf(stage) - 1]?.nodes ?? [];
  const earlier = stage.rewrites.slice(0, stage.rewrites.indexOf(rewrite)).flatMap(linesOf);
  const printed = new Map([...previous, ...earlier].map(nodeAt).map((node) => [node[0], node]));
  for (const [words, kind] of linesOf(rewrite).flatMap((line) => nodeAt(line)[3])) {
    const node = kind && !shown.has(sourceOf(words)) && printed.get(sourceOf(words));
    if (node) show(node, "context", "as LLVM last printed it");
  }
  return shown;
}

/** Every node that a block has at any time. All its steps share one layout, so a node holds still. */
export class DagGraph {
  /** @param {DagBlock} block */
  constructor(block) {
    this.block = block;
    /** @type {Map<string, {operands: Set<string>, users: Set<string>, width: number, isEntry: boolean}>} */
    this.nodes = new Map();
    for (const [name, types, opcode, operands] of block.nodes) {
      const node = this.nodes.get(name) ?? { operands: new Set(), users: new Set(), width: 0, isEntry: false };
      const lines = [`+ ${name} ${opcode} ${types}`, operands.map(([words]) => words).join(", ")];
      const length = Math.max(...lines.map((line) => line.length));
      node.width = Math.max(node.width, Math.ceil(Math.min(length, WIDEST_NODE) * CHARACTER_WIDTH + NODE_PADDING));
      node.isEntry = opcode === "EntryToken";
      for (const [words, kind] of operands) if (kind) node.operands.add(sourceOf(words));
      this.nodes.set(name, node);
    }
    for (const [name, { operands }] of this.nodes) {
      for (const source of operands) {
        const node = this.nodes.get(source);
        if (!node || (node.isEntry && this.nodes.size > SMALL_GRAPH)) operands.delete(source);
        else node.users.add(name);
      }
    }
  }

  /** The nearest nodes. One with very many neighbours is walked through last. @param {string[]} seeds @param {number} count */
  around(seeds, count) {
    const seen = new Set(seeds.slice(0, count));
    /** @type {string[][]} */
    const [queue, hubs] = [[...seen], []];
    while (seen.size < count && (queue.length || hubs.length)) {
      const isHubsTurn = !queue.length;
      const name = (isHubsTurn ? hubs : queue).shift() ?? "";
      const { operands = [], users = [] } = this.nodes.get(name) ?? {};
      const neighbours = [...operands, ...users];
      const waits = !isHubsTurn && neighbours.length > MOST_NEIGHBOURS;
      if (waits) hubs.push(name);
      for (const each of waits ? [...operands].slice(0, 4) : neighbours) {
        if (seen.has(each) || seen.size >= count) continue;
        seen.add(each);
        queue.push(each);
      }
    }
    return seen;
  }

  /** Each node is below its operands, and as near to its users as it can be. @param {Set<string>} names */
  ranks(names) {
    /** @type {Map<string, number>} In an order that has operands first. */
    const ranks = new Map();
    const entered = new Set();
    const stack = [...names];
    while (stack.length) {
      const name = stack[stack.length - 1];
      const operands = [...(this.nodes.get(name)?.operands ?? [])].filter((each) => names.has(each));
      if (entered.has(name)) {
        // Two stages may order the same nodes differently, so an operand may have no rank yet.
        if (!ranks.has(name)) ranks.set(name, Math.max(-1, ...operands.map((each) => ranks.get(each) ?? -1)) + 1);
        stack.pop();
      } else {
        entered.add(name);
        stack.push(...operands.filter((each) => !entered.has(each)));
      }
    }
    for (const [name, rank] of [...ranks].reverse()) {
      const below = [...(this.nodes.get(name)?.users ?? [])].flatMap((each) => ranks.get(each) ?? []);
      if (below.length) ranks.set(name, Math.max(rank, Math.min(...below) - 1));
    }
    return ranks;
  }

  /**
   * Rows of boxes. A node's edges to lower rows share one lane, which has a place of its own in each row that it passes.
   * @param {Set<string>} names
   */
  layOut(names) {
    /** @typedef {{x: number, width: number, above: Slot[], below: Slot[]}} Slot */
    const ranks = this.ranks(names);
    /** @type {Slot[][]} */
    const rows = [];
    /** @type {Map<string, Slot[]>} A node's box, and then its lane. */
    const slots = new Map();
    const add = (/** @type {number} */ rank, /** @type {number} */ width) => {
      rows[rank] ??= [];
      rows[rank].push({ x: rows[rank].length, width, above: [], below: [] });
      return rows[rank][rows[rank].length - 1];
    };
    const join = (/** @type {Slot} */ upper, /** @type {Slot} */ lower) => {
      upper.below.push(lower);
      lower.above.push(upper);
    };
    for (const [name, rank] of ranks) slots.set(name, [add(rank, this.nodes.get(name)?.width ?? 0)]);
    for (const [name, lane] of slots) {
      const rank = ranks.get(name) ?? 0;
      for (const user of this.nodes.get(name)?.users ?? []) {
        const drop = (ranks.get(user) ?? -1) - rank;
        while (lane.length < drop) {
          lane.push(add(rank + lane.length, 0));
          join(lane[lane.length - 2], lane[lane.length - 1]);
        }
        if (drop > 0) join(lane[drop - 1], slots.get(user)?.[0] ?? lane[0]);
      }
    }
    const filled = rows.filter(Boolean);
    for (let sweep = 0; sweep < SWEEPS; sweep++) {
      for (const row of sweep % 2 ? [...filled].reverse() : filled) {
        for (const slot of row) {
          const pulling = sweep >= SWEEPS - 2 ? [...slot.above, ...slot.below] : sweep % 2 ? slot.below : slot.above;
          if (pulling.length) slot.x = pulling.reduce((sum, each) => sum + each.x, 0) / pulling.length;
        }
        spreadOut(row.sort((a, b) => a.x - b.x));
      }
    }
    const left = Math.min(...filled.map(([first]) => first.x - first.width / 2));
    const right = Math.max(...filled.map((row) => row[row.length - 1].x + row[row.length - 1].width / 2));
    /** @type {Map<string, {box: number[], lane: number[][]}>} A lane has a point in each row. */
    const places = new Map();
    for (const [name, [{ x, width }, ...lane]] of slots) {
      const top = (ranks.get(name) ?? 0) * RANK_HEIGHT;
      const passing = lane.map((slot, n) => [slot.x - left, top + (n + 1) * RANK_HEIGHT + NODE_HEIGHT / 2]);
      const box = [Math.round(x - width / 2 - left), top, width, NODE_HEIGHT];
      places.set(name, { box, lane: passing });
    }
    return { width: right - left, height: rows.length * RANK_HEIGHT + NODE_HEIGHT, places };
  }
}

/** Move the boxes of a row as little as keeps them apart, in their order. @param {{x: number, width: number}[]} row */
function spreadOut(row) {
  const offsets = [0];
  for (let n = 1; n < row.length; n++) offsets.push(offsets[n - 1] + (row[n - 1].width + row[n].width) / 2 + NODE_GAP);
  /** @type {{sum: number, count: number}[]} Boxes that touch move together. */
  const runs = [];
  row.forEach((slot, n) => {
    const run = { sum: slot.x - offsets[n], count: 1 };
    for (let last = runs.at(-1); last && last.sum / last.count > run.sum / run.count; last = runs.at(-1)) {
      Object.assign(run, { sum: run.sum + last.sum, count: run.count + last.count });
      runs.pop();
    }
    runs.push(run);
  });
  runs
    .flatMap(({ sum, count }) => Array(count).fill(sum / count))
    .forEach((start, n) => {
      row[n].x = start + offsets[n];
    });
}
