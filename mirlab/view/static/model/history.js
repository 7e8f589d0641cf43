// The bits of Alignment.changes.
export const ASPECT = { code: 1, liveness: 2, memory: 4, debug: 8, moved: 16 };

/** @type {Snapshot} What stands for one that has not arrived. */
const EMPTY_SNAPSHOT = {
  blocks: [],
  starts: [0],
  lines: [],
  owners: [],
  depths: [],
  boxes: [],
  boxNotes: [],
  frame: [],
  present: 0,
  layoutGroup: 0,
  problems: {},
};

/** One function's snapshots, and the links between their instructions. A large function's arrive a step at a time. */
export class Pipeline {
  /** @param {Outline} outline */
  constructor({ part, ...outline }) {
    const code = { words: [], lines: [], places: [], bundled: [], notes: {}, units: {}, sources: {}, blocks: [] };
    /** @type {HistoryData} */
    this.data = { ...outline, ...code, snapshots: [] };
    this.steps = outline.steps;
    /** Counts what has arrived. */
    this.version = 0;
    /** @type {Snapshot[]} */
    this.snapshots = [];
    /** @type {Links[]} */
    this.linked = [];
    /** @type {Map<Snapshot, Set<string>>} */
    this.named = new Map();
    if (part) this.add(part);
  }

  /** @param {Part} part */
  add({ steps, sources, snapshots, ...tables }) {
    const { data } = this;
    for (const [key, more] of Object.entries(snapshots)) {
      const id = Number(key);
      data.snapshots[id] = { ...data.snapshots[id], ...more };
      if (this.snapshots[id]) Object.assign(this.snapshots[id], more, { blocks: this.snapshots[id].blocks });
    }
    for (const [name, more] of Object.entries(tables)) Object.assign(data[/** @type {"words"} */ (name)], more);
    for (const [file, lines] of Object.entries(sources)) data.sources[file] = { ...data.sources[file], ...lines };
    for (const [step, more] of Object.entries(steps)) this.updateStep(Number(step), more);
  }

  /** @param {number} step @param {Partial<StepData>} more */
  updateStep(step, more) {
    Object.assign(this.steps[step], more);
    delete this.linked[step];
    this.version++;
  }

  /** Whether a step's code has arrived. @param {number} step */
  has(step) {
    return this.steps[step].diff !== undefined;
  }

  /** Whether all that it takes to show a step has arrived. A scan fetches less. @param {number} step */
  canDraw(step) {
    return this.steps[step].marks !== undefined;
  }

  get isComplete() {
    return this.steps.every((_, step) => this.has(step));
  }

  /** @param {number} step @param {Side} side */
  snapshot(step, side = "after") {
    const id = this.steps[step]?.[side];
    if (!this.data.snapshots[id]) return EMPTY_SNAPSHOT;
    if (!this.snapshots[id]) {
      const blocks = this.data.snapshots[id].blocks.map((n) => this.data.blocks[n]);
      const starts = [0];
      for (const block of blocks) starts.push(starts[starts.length - 1] + block.lines.length);
      const lines = blocks.flatMap((block) => block.lines);
      const owners = blocks.flatMap((block, index) => block.lines.map(() => index));
      this.snapshots[id] = { ...EMPTY_SNAPSHOT, ...this.data.snapshots[id], blocks, starts, lines, owners };
    }
    return this.snapshots[id];
  }

  /** A point is the state before the step of that number, or after the last. @param {number} point */
  at(point) {
    return point ? this.snapshot(point - 1) : this.snapshot(0, "before");
  }

  /** The text of every token at a point. @param {number} point */
  namesAt(point) {
    const { data, named } = this;
    const snapshot = this.at(point);
    const names =
      named.get(snapshot) ??
      new Set([...new Set(snapshot.lines.flatMap((line) => data.lines[line]))].map((w) => data.words[w].slice(1)));
    named.set(snapshot, names);
    return names;
  }

  /** Whether two registers are the same, or share bits. @param {string} a @param {string} b */
  overlap(a, b) {
    const { units } = this.data;
    return a === b || Boolean(units[a]?.some((unit) => units[b]?.includes(unit)));
  }

  /** @param {number} step */
  links(step) {
    if (!this.linked[step]) {
      const diff = this.steps[step].diff;
      const forward = new Int32Array(this.snapshot(step, "before").lines.length).fill(-1);
      const backward = new Int32Array(this.snapshot(step).lines.length).fill(-1);
      for (const [a, b, length] of diff?.links ?? (this.has(step) ? [[0, 0, forward.length]] : [])) {
        for (let k = 0; k < length; k++) {
          forward[a + k] = b + k;
          backward[b + k] = a + k;
        }
      }
      this.linked[step] = { forward, backward, aspects: diff?.aspects ?? {} };
    }
    return this.linked[step];
  }

  /** Each token is its kind's letter, then its text; see tokens.py. @param {number} line */
  tokens(line) {
    return this.data.lines[line].map((word) => this.data.words[word]);
  }

  /** @param {number} line */
  isDebug(line) {
    return this.data.lines[line].some((word) => this.data.words[word].startsWith("oDBG_"));
  }

  /**
   * How a step changed an instruction, counting only the aspects in `visible`.
   * @param {number} step @param {Side} side @param {number} position @param {number} visible
   */
  change(step, side, position, visible) {
    const { forward, backward, aspects } = this.links(step);
    if (side === "before" && forward[position] < 0) return "removed";
    if (side === "after" && backward[position] < 0) return "added";
    const how = (aspects[side === "before" ? position : backward[position]] ?? 0) & visible;
    return how & ASPECT.moved ? "moved" : how ? "modified" : "";
  }

  /** The indexes of the tokens that the instruction lacks on the other side. @param {number} step @param {Side} side @param {number} position */
  changedTokens(step, side, position) {
    const changed = this.steps[step].marks?.changedTokens;
    return side === "before" ? changed?.[position]?.[0] : changed?.[this.links(step).backward[position]]?.[1];
  }

  /** @param {number} step @param {number} visible @returns {Record<string, number>} */
  counts(step, visible) {
    const { tally, debugTally } = this.steps[step];
    const counts = { added: 0, removed: 0, modified: 0, moved: 0 };
    for (const each of visible & ASPECT.debug ? [tally, debugTally] : [tally]) {
      counts.added += each?.added ?? 0;
      counts.removed += each?.removed ?? 0;
      for (const [how, count] of Object.entries(each?.edits ?? {})) {
        if (+how & visible) counts[+how & ASPECT.moved ? "moved" : "modified"] += count;
      }
    }
    return counts;
  }

  /**
   * Whether a step changed an instruction that has one of these tokens, or whose block passes a test.
   * @param {number} step @param {Set<number>} words @param {number} visible @param {(block: BlockData) => boolean} test
   */
  touches(step, words, visible, test = () => false) {
    if (!this.steps[step].changed || !this.has(step)) return false;
    return /** @type {Side[]} */ (["before", "after"]).some((side) => {
      const { lines, blocks, owners } = this.snapshot(step, side);
      const fitting = blocks.map(test);
      return lines.some(
        (line, position) =>
          this.change(step, side, position, visible) &&
          (fitting[owners[position]] || this.data.lines[line].some((word) => words.has(word))),
      );
    });
  }

  /** The opcodes, registers, symbols and blocks that pass a test. @param {(text: string) => boolean} test */
  words(test) {
    return new Set(this.data.words.flatMap((word, n) => ("ovpsb".includes(word[0]) && test(word.slice(1)) ? [n] : [])));
  }

  /** @param {number} start A point. @param {number} position @returns {Track} */
  track(start, position) {
    const positions = new Int32Array(this.steps.length + 1).fill(-1);
    positions[start] = position;
    for (let s = start; s < this.steps.length && positions[s] >= 0; s++) {
      positions[s + 1] = this.steps[s].diff?.onward[positions[s]]?.[0] ?? this.links(s).forward[positions[s]] ?? -1;
    }
    for (let s = start - 1; s >= 0 && positions[s + 1] >= 0; s--) {
      positions[s] = this.steps[s].diff?.back[positions[s + 1]]?.[0] ?? this.links(s).backward[positions[s + 1]] ?? -1;
    }
    return { positions, start };
  }

  /** What a step did to the instruction on a track. @param {Track} track @param {number} step @param {number} visible */
  event({ positions, start }, step, visible) {
    const [from, to] = [positions[step], positions[step + 1]];
    const described = step < start ? this.steps[step].diff?.back[to] : this.steps[step].diff?.onward[from];
    if (described) return described[1];
    if (from < 0 || to < 0) return to >= 0 ? "created" : from >= 0 ? "erased" : "";
    return this.change(step, "after", to, visible).replace("modified", "rewritten");
  }
}
