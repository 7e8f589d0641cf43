/** @param {Holder} holder */
function holderKey([name, position, operand]) {
  return position < 0 ? name : `${position}.${operand}`;
}

/** @param {Holder[]} holders */
function distinct(holders) {
  return [...new Map(holders.map((holder) => [holder.join(), holder])).values()];
}

/** A selected register. A vreg is followed as a value, while a physical register stays itself and its aliases. */
export class Value {
  /** @param {Pipeline} pipeline @param {string} name @param {number} point @param {Moves} [moves] */
  constructor(pipeline, name, point, moves) {
    this.pipeline = pipeline;
    this.name = name;
    this.isFollowed = pipeline.data.words.includes(`v${name}`);
    /** @type {Holder[][]} What holds it before each step, and after the last. */
    this.holders = Array.from({ length: pipeline.steps.length + 1 }, () => (this.isFollowed ? [] : [[name, -1, -1]]));
    /** Without the moves it is followed only by its name, and may seem to end too soon. */
    this.hasMoves = Boolean(moves);
    /** @type {Map<string, number[]>} By snapshot and holders, which most steps leave alone. */
    this.knownPositions = new Map();
    if (this.isFollowed) this.follow(point, moves ?? {});
  }

  /** @param {number} point @param {Moves} moves */
  follow(point, moves) {
    const { pipeline, holders, name } = this;
    const points = [...holders.keys()].filter((n) => pipeline.namesAt(n).has(name));
    const start = points.findLast((n) => n <= point) ?? points[0];
    holders[start] = [[name, -1, -1]];
    for (let step = start; step < pipeline.steps.length; step++) {
      const isPlaced = holders[step].some(([, position]) => position >= 0);
      /** @param {Holder} holder @returns {Holder[]} */
      const unmoved = ([held, position, operand]) => {
        const after = position < 0 ? -1 : pipeline.links(step).forward[position];
        const stays = position >= 0 ? after >= 0 : held[0] === "$" ? !isPlaced : pipeline.namesAt(step + 1).has(held);
        return stays ? [[held, after, operand]] : [];
      };
      holders[step + 1] = distinct(holders[step].flatMap((each) => moves[step]?.[holderKey(each)] ?? unmoved(each)));
    }
    // Backward, a vreg is traced to another only where it is born.
    for (let step = start - 1; step >= 0 && holders[step + 1].length; step--) {
      const [[held]] = holders[step + 1];
      const from = pipeline.namesAt(step).has(held)
        ? held
        : Object.keys(moves[step] ?? {}).find((key) => moves[step][key].some(([holder]) => holder === held));
      holders[step] = from ? [[from, -1, -1]] : [];
    }
  }

  /** One name for each register that holds it at a point. @param {number} point */
  names(point) {
    const all = [...new Set(this.holders[point].map(([name]) => name))];
    return all.filter((name, n) => !all.slice(0, n).some((earlier) => this.pipeline.overlap(name, earlier)));
  }

  /** Its name at a point, or the last that it had. @param {number} point */
  nameAt(point) {
    return this.holders.findLast((each, n) => n <= point && each.length)?.[0][0] ?? this.name;
  }

  /** Whether an operand holds it. An operand of -1 asks of any. @param {number} point @param {string} name @param {number} position @param {number} operand */
  isIn(point, name, position, operand = -1) {
    if (!this.isFollowed) return this.pipeline.overlap(name, this.name);
    return this.holders[point].some(([held, p, k]) =>
      p < 0
        ? held === name && held[0] === "%"
        : p === position && (operand < 0 ? this.pipeline.overlap(held, name) : k === operand),
    );
  }

  /** Each point where it moved to another register, with its names there. @returns {[number, string[]][]} */
  stages() {
    /** @type {[number, string[]][]} */
    const stages = [];
    for (const point of this.holders.keys()) {
      const [names, known] = [this.names(point), stages.at(-1)?.[1] ?? []];
      if (names.some((name) => !known.some((each) => this.pipeline.overlap(name, each)))) stages.push([point, names]);
    }
    return stages;
  }

  /** The positions of the instructions that name it. @param {number} point */
  positions(point) {
    const { pipeline } = this;
    const key = `${point ? pipeline.steps[point - 1].after : -1} ${this.holders[point].join(" ")}`;
    const known = this.knownPositions.get(key);
    if (known) return known;
    const words = pipeline.words((word) => this.isIn(point, word, -1));
    const named = words.size
      ? pipeline.at(point).lines.flatMap((line, p) => (pipeline.data.lines[line].some((w) => words.has(w)) ? [p] : []))
      : [];
    const found = [...named, ...this.holders[point].flatMap(([, position]) => (position < 0 ? [] : [position]))];
    if (pipeline.isComplete) this.knownPositions.set(key, found);
    return found;
  }

  /** What each step did to it, or nothing. @param {number} visible */
  events(visible) {
    const { pipeline } = this;
    const stages = new Map(this.stages().slice(1));
    return pipeline.steps.map(({ changed }, step) => {
      if (!changed) return "";
      const [before, after] = [this.positions(step), this.positions(step + 1)];
      if (stages.has(step + 1)) return `→ ${briefly(stages.get(step + 1) ?? [])}`;
      if (!before.length || !after.length) return before.length ? "disappears" : after.length ? "appears" : "";
      const touched =
        before.some((p) => pipeline.change(step, "before", p, visible)) ||
        after.some((p) => pipeline.change(step, "after", p, visible));
      return touched ? "touched" : "";
    });
  }
}

/** @param {string[]} names */
export function briefly(names) {
  return names.length > 5 ? `${names.slice(0, 4).join(", ")} and ${names.length - 4} more` : names.join(", ");
}
