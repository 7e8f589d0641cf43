import { mentions } from "./search.js";

/** @param {(string | number | undefined)[]} position */
export function keyOf(position) {
  return position.join("|");
}

/** All the lines of a rewrite. @param {Rewrite} rewrite */
export function linesOf({ before, after, created = [] }) {
  return [...before, ...after, ...created];
}

/** The names of the nodes that a rewrite, or else a stage, changed. @param {DagBlock} block @param {DagStage} stage @param {Rewrite} [rewrite] */
export function changedNames(block, stage, rewrite) {
  const nameAt = (/** @type {number | string} */ line) => block.nodes[Number(line)][0];
  return rewrite ? linesOf(rewrite).map(nameAt) : [...Object.keys(stage.marks), ...stage.gone.map(nameAt)];
}

/** The parts of one function's steps: which have arrived, which are unfolded, and where their nodes lead. */
export class Parts {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    /** @type {Record<number, StepParts>} By step. */
    this.answers = {};
    /** @type {Set<string>} The keys of the positions that are unfolded. */
    this.open = new Set();
    /** The block whose stages the list has. */
    this.chosen = "";
    /** @type {NodeLinks | null} */
    this.links = null;
    /** Counts the changes to the list. */
    this.version = 0;
  }

  get unfolding() {
    return this.state.loaded?.data.unfolding ?? {};
  }

  /** The step that has DAGs. */
  get selector() {
    return Object.keys(this.unfolding)
      .map(Number)
      .find((step) => this.unfolding[step].hasDags);
  }

  get blocks() {
    return this.answers[this.selector ?? -1]?.blocks ?? [];
  }

  /** @returns {DagBlock | undefined} */
  get block() {
    return this.blocks.find((each) => each.name === this.chosen) ?? this.blocks[0];
  }

  /** @param {Position} position @returns {{block?: DagBlock, stage?: DagStage, rewrite?: Rewrite} | undefined} */
  at([step, ...path]) {
    const { blocks, rewrites } = this.answers[step] ?? {};
    const block = blocks?.find((each) => each.name === path[0]);
    const stage = block?.stages.find((each) => each.name === path[1]);
    if (stage && path.length === 2) return { block, stage };
    const rewrite = stage ? stage.rewrites[Number(path[2]) - 1] : rewrites?.[Number(path[0]) - 1];
    return rewrite && { block, stage, rewrite };
  }

  /** The part on screen, once it has arrived. */
  get here() {
    return this.at(this.state.position);
  }

  /** @param {number} step */
  async fetch(step) {
    const { state } = this;
    this.answers[step] = await state.ask("parts", state.function, step).catch((error) => ({ error: error.message }));
    this.version++;
  }

  /** Wait for the part that Python or a link asked for. */
  async require() {
    const { step, part } = this.state;
    await this.fetch(step);
    if (!this.here) throw new Error(this.answers[step].error ?? `This pass has no part ${part.join(", ")}.`);
  }

  /** Which IR and which instruction each node belongs to. In a notebook that takes a compile, so a click asks. */
  async fetchLinks() {
    const { state } = this;
    this.links = await state.ask("links", state.function).catch((error) => ({ caveat: error.message }));
  }

  /** @param {Position} position */
  unfoldAbove(position) {
    if (position.length < 2) return;
    const before = `${this.open.size} ${this.chosen}`;
    this.open.add(keyOf([position[0]]));
    if (position.length > 3) this.open.add(keyOf(position.slice(0, 3)));
    if (position.length > 2) this.chosen = String(position[1]);
    if (before !== `${this.open.size} ${this.chosen}`) this.version++;
  }

  /** Fold or unfold a step or a stage. @param {Position} position */
  async toggle(position) {
    const { state } = this;
    const key = keyOf(position);
    const opens = !this.open.delete(key);
    if (opens) this.open.add(key);
    this.version++;
    if (!opens && keyOf(state.position).startsWith(`${key}|`)) return state.goTo(position);
    if (opens && this.answers[position[0]]?.error) delete this.answers[position[0]];
    state.changed("fold");
    if (!opens || this.answers[position[0]]) return;
    await this.fetch(position[0]);
    if (this === state.parts) state.changed("fold");
  }

  /** Unfold what is on screen, or fold what it is in. From a pass that has no parts, go to the first that has. */
  toggleHere() {
    const { position } = this.state;
    const { stage, rewrite } = this.here ?? {};
    const [step] = position;
    if (rewrite) return this.toggle(/** @type {Position} */ (position.slice(0, -1)));
    if (stage) return this.toggle(stage.rewrites.length ? position : [step]);
    if (this.open.has(keyOf([step])) && !this.state.track) return this.toggle([step]);
    const [first] = Object.keys(this.unfolding);
    if (first) this.enter(step in this.unfolding ? step : Number(first));
  }

  /** Go to where selection failed, else to the selected instruction's block, else to the first part. @param {number} step */
  async enter(step) {
    const { state } = this;
    const from = keyOf(state.position);
    if (!this.open.has(keyOf([step]))) await this.toggle([step]);
    else await this.fetch(step);
    if (this !== state.parts || from !== keyOf(state.position)) return;
    const { blocks = [], rewrites, error } = this.answers[step];
    const isFailure = (/** @type {DagStage} */ { marks }) => Object.values(marks).some(([how]) => how === "unselected");
    const code = state.track && state.pipeline.snapshot(step);
    const number = code?.blocks[code.owners[state.track?.positions[step + 1] ?? -1]]?.number;
    const block = blocks.find((each) => each.stages.some(isFailure) || each.number === number) ?? this.block;
    if (rewrites?.length) state.goTo([step, 1]);
    else if (blocks.length && block)
      state.goTo([step, block.name, (block.stages.find(isFailure) ?? block.stages[0]).name]);
    else if (error) state.changed("fold");
  }

  /** Stay at the same stage if the block has it. @param {DagBlock | undefined} block */
  choose(block) {
    if (!block || this.selector === undefined) return;
    const stage = block.stages.find((each) => each.name === this.here?.stage?.name) ?? block.stages[0];
    this.state.goTo([this.selector, block.name, stage.name]);
  }

  /** @param {number} direction */
  nextBlock(direction) {
    if (this.block) this.choose(this.blocks[this.blocks.indexOf(this.block) + direction]);
  }

  /** @param {DagBlock} block */
  hasHit(block) {
    return block.nodes.some((node) => mentions(this.state, node[4]));
  }

  /** False if no later block has a node that fits the search. */
  nextBlockWithHit() {
    const block = this.block && this.blocks.slice(this.blocks.indexOf(this.block) + 1).find((b) => this.hasHit(b));
    this.choose(block);
    return Boolean(block);
  }

  /** The rows under a step in the list. A search keeps those that have a node that fits it. @param {number} step */
  listed(step) {
    const { state, block, open } = this;
    if (!open.has(keyOf([step]))) return [];
    const here = keyOf(state.position);
    const isHit = (/** @type {number | string} */ line) =>
      mentions(state, typeof line === "string" ? line : (block?.nodes[line][4] ?? ""));
    /** @param {Position} parent @param {Rewrite[]} rewrites @returns {Position[]} */
    const numbered = (parent, rewrites) =>
      rewrites.flatMap((rewrite, n) => {
        /** @type {Position} */
        const position = [...parent, n + 1];
        const fits = state.search
          ? linesOf(rewrite).some(isHit) || mentions(state, rewrite.action)
          : open.has(keyOf(parent));
        return fits || keyOf(position) === here ? [position] : [];
      });
    if (step !== this.selector || !block) return numbered([step], this.answers[step]?.rewrites ?? []);
    return block.stages.flatMap((stage) => {
      /** @type {Position} */
      const position = [step, block.name, stage.name];
      const rewrites = numbered(position, stage.rewrites);
      const fits = !state.search || mentions(state, stage.name) || stage.nodes.some(isHit) || rewrites.length;
      return fits || keyOf(position) === here ? [position, ...rewrites] : [];
    });
  }

  /** What the header says of the part on screen. @returns {(PassData & {number: string}) | undefined} */
  heading() {
    const { here, state } = this;
    if (!here) return undefined;
    const { block, stage, rewrite } = here;
    const { about = {}, rewrites = [] } = this.answers[state.step];
    const within = [this.unfolding[state.step].name, block?.name, rewrite && stage?.name];
    const common = { run: 1, changed: true, messages: "", title: within.filter(Boolean).join(" › ") };
    const note = stage?.unread.length ? `These lines of the DAG could not be read: ${stage.unread.join(" ⏎ ")}` : "";
    if (rewrite) {
      const number = `Rewrite ${state.part.at(-1)} of ${(stage?.rewrites ?? rewrites).length}`;
      const summary = rewrite.action === rewrite.kind ? rewrite.kind : `${rewrite.kind}, ${rewrite.action}`;
      return { ...common, name: rewrite.label, explanation: about[stage?.name ?? ""] ?? "", summary, note, number };
    }
    if (!block || !stage) return undefined;
    const number = `Stage ${block.stages.indexOf(stage) + 1} of ${block.stages.length}`;
    return { ...common, name: stage.name, explanation: about[stage.name], summary: stage.summary, note, number };
  }

  /** The instruction that a node of the chosen block became. @param {string | null | undefined} name */
  emitted(name) {
    return this.links?.positions?.[this.chosen]?.[name ?? ""];
  }

  /** The line of IR that a node is for, at the stage on screen or else at the first that has it. @param {string | null | undefined} name */
  origin(name) {
    const { block, stage } = this.here ?? {};
    const stages = this.links?.lines?.[this.chosen] ?? [];
    if (!name || !block || !stage) return undefined;
    return stages[block.stages.indexOf(stage)]?.[name] ?? stages.find((each) => name in each)?.[name];
  }

  /** The selected node, or the one that the selected instruction was emitted for. */
  get focus() {
    const { state } = this;
    const positions = Object.entries(this.links?.positions?.[this.chosen] ?? {});
    return state.node ?? positions.find(([, [position]]) => position === state.selected())?.[0];
  }

  /** The names of the nodes that are for the same IR as the focus, or that took its place. */
  related() {
    const { focus, block } = this;
    const line = this.origin(focus)?.[0];
    const names = new Set(focus ? [focus] : []);
    if (line) {
      for (const name of new Set(block?.nodes.map(([name]) => name)))
        if (this.origin(name)?.[0] === line) names.add(name);
    }
    let heir = focus;
    for (const { heirs } of block?.stages ?? []) {
      heir = heirs[heir ?? ""] ?? heir;
      if (heir) names.add(heir);
    }
    return names;
  }

  /** @returns {(position: Position) => boolean} Whether a part changed one of those. */
  touchTest() {
    const names = this.related();
    return (position) => {
      const { block, stage, rewrite } = this.at(position) ?? {};
      return Boolean(block && stage && changedNames(block, stage, rewrite).some((name) => names.has(name)));
    };
  }

  /** Select the first node that is for a line of IR, in whichever block. False if there is none. @param {number} line */
  selectLine(line) {
    const { state } = this;
    const found = Object.entries(this.links?.lines ?? {}).flatMap(([block, stages]) =>
      stages.flatMap((lines) => Object.keys(lines).flatMap((name) => (lines[name][0] === line ? [[block, name]] : []))),
    );
    if (!found.length) return false;
    if (!found.some(([block]) => block === this.chosen)) this.choose(this.blocks.find((b) => b.name === found[0][0]));
    const own = found.filter(([block]) => block === this.chosen).map(([, name]) => name);
    const { block, stage } = this.here ?? {};
    const shown = stage?.nodes.map((n) => block?.nodes[n][0] ?? "").findLast((name) => own.includes(name));
    state.select(shown ?? own[0]);
    return true;
  }
}
