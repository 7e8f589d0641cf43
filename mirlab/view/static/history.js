// The bits of Alignment.changes.
export const ASPECT = { code: 1, liveness: 2, memory: 4, debug: 8, moved: 16 };

/** One function's snapshots, and the links between their instructions. */
export class Pipeline {
  /** @param {HistoryData} data */
  constructor(data) {
    this.data = data;
    this.steps = data.steps;
    this.bundled = new Set(data.bundled);
    /** @type {Snapshot[]} */
    this.snapshots = [];
    /** @type {Links[]} */
    this.linked = [];
    /** @type {Map<Snapshot, Set<string>>} */
    this.named = new Map();
  }

  /** @param {number} step @param {Side} side */
  snapshot(step, side = "after") {
    const id = this.steps[step][side];
    if (!this.snapshots[id]) {
      const blocks = this.data.snapshots[id].blocks.map((n) => this.data.blocks[n]);
      const starts = [0];
      for (const block of blocks) starts.push(starts[starts.length - 1] + block.lines.length);
      const lines = blocks.flatMap((block) => block.lines);
      const owners = blocks.flatMap((block, index) => block.lines.map(() => index));
      this.snapshots[id] = { ...this.data.snapshots[id], blocks, starts, lines, owners };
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
      for (const [a, b, length] of diff?.links ?? [[0, 0, forward.length]]) {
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

  /** @param {number} step @param {number} visible @returns {Record<string, number>} */
  counts(step, visible) {
    const diff = this.steps[step].diff;
    if (!diff) return { added: 0, removed: 0, modified: 0, moved: 0 };
    const hows = Object.entries(diff.aspects).flatMap(([at, how]) =>
      how & visible && !diff.headers.includes(+at) ? [how] : [],
    );
    const moved = hows.filter((how) => how & ASPECT.moved).length;
    return { added: diff.added, removed: diff.removed, modified: hows.length - moved, moved };
  }

  /** Whether a step changed an instruction with one of these tokens. @param {number} step @param {Set<number>} words @param {number} visible */
  touches(step, words, visible) {
    return (
      this.steps[step].changed &&
      /** @type {Side[]} */ (["before", "after"]).some((side) =>
        this.snapshot(step, side).lines.some(
          (line, position) =>
            this.change(step, side, position, visible) && this.data.lines[line].some((word) => words.has(word)),
        ),
      )
    );
  }

  /** The opcodes, registers, symbols and blocks that pass a test. @param {(text: string) => boolean} test */
  words(test) {
    return new Set(this.data.words.flatMap((word, n) => ("ovpsb".includes(word[0]) && test(word.slice(1)) ? [n] : [])));
  }

  /** @param {number} start A point. @param {number} position @returns {Trail} */
  trail(start, position) {
    const positions = new Int32Array(this.steps.length + 1).fill(-1);
    positions[start] = position;
    for (let s = start; s < this.steps.length && positions[s] >= 0; s++) {
      positions[s + 1] = this.steps[s].diff?.onward[positions[s]]?.[0] ?? this.links(s).forward[positions[s]];
    }
    for (let s = start - 1; s >= 0 && positions[s + 1] >= 0; s--) {
      positions[s] = this.steps[s].diff?.back[positions[s + 1]]?.[0] ?? this.links(s).backward[positions[s + 1]];
    }
    return { positions, start };
  }

  /** What a step did to the instruction on a trail. @param {Trail} trail @param {number} step @param {number} visible */
  event({ positions, start }, step, visible) {
    const [from, to] = [positions[step], positions[step + 1]];
    const told = step < start ? this.steps[step].diff?.back[to] : this.steps[step].diff?.onward[from];
    if (told) return told[1];
    if (from < 0 || to < 0) return to >= 0 ? "created" : from >= 0 ? "erased" : "";
    return this.change(step, "after", to, visible).replace("modified", "rewritten");
  }
}
