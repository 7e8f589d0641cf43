import { blockHead, codeCell, instructionCell, isHit, paintSelection, problemAt, selectionTest } from "../code.js";
import { button, el, indexesWhere, LazyList, notice } from "../dom.js";
import { ASPECT } from "../model/history.js";
import { fitsBlock } from "../model/search.js";
import { IrColumn } from "./ir_column.js";

/** @typedef {{build: () => Node, changed?: boolean, pair?: [number, number], wanted?: boolean}} DiffRow */

const CONTEXT = 2;

/** @implements {Pane} */
export class DiffPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.list = new LazyList((chunk) => {
      paintSelection(state, chunk);
      if (!this.ir.element.hidden) this.ir.paint();
    });
    this.ir = new IrColumn(state, this.list.element, () => this.reveal());
    this.titles = el("div", "ml-titles");
    this.element = el("div", "ml-diff", this.titles, el("div", "ml-columns", this.ir.element, this.list.element));
    /** @type {DiffRow[]} */
    this.rows = [];
    /** @type {Set<number>} */
    this.unfolded = new Set();
    this.shownStep = "";
    this.stops = this.list.stopsAt([]);
  }

  show() {
    const { state } = this;
    const { pipeline, step, isFirstMir } = state;
    const key = `${state.function} ${step}`;
    const same = key === this.shownStep;
    if (!same) this.unfolded.clear();
    this.shownStep = key;
    const ir = isFirstMir ? pipeline.data.ir : null;
    const { changed, shown, name } = pipeline.steps[step];
    const single = isFirstMir || !changed;
    const titles = single
      ? [...(ir ? ["LLVM IR"] : []), isFirstMir || !shown || name === "input" ? "Machine IR" : "Unchanged"]
      : ["Before", "After"];
    this.titles.replaceChildren(...titles.map((title) => el("div", "", title)));
    this.rows = single ? this.listing() : this.comparison();
    this.list.fill(this.rows.length, (n) => this.rows[n].build(), same ? undefined : 0);
    this.ir.show(ir);
    this.stops = this.list.stopsAt(
      indexesWhere(this.rows, (row, n) =>
        state.search ? row.pair && this.isHit(row.pair) : row.changed && !this.rows[n - 1]?.changed,
      ),
    );
    if (!same) this.reveal();
  }

  selected() {
    this.ir.follow();
  }

  /** @param {[number, number]} pair */
  isHit([a, b]) {
    return isHit(this.state, "before", a) || isHit(this.state, "after", b);
  }

  /** @param {BlockData} block @param {string[]} [changes] */
  head(block, changes) {
    const head = blockHead(block, changes);
    head.firstElementChild?.classList.toggle("ml-hit", fitsBlock(this.state, block));
    return head;
  }

  /** @returns {DiffRow[]} */
  listing() {
    const { state } = this;
    const { blocks, present } = state.snapshot();
    /** @param {number} b @returns {DiffRow} */
    const row = (b) => ({ build: () => instructionCell(state, "after", b), pair: [-1, b] });
    return blocks
      .slice(0, present)
      .flatMap((block, index) => [{ build: () => this.head(block) }, ...state.shownPositions(index).map(row)]);
  }

  /** Positions side by side. A moved instruction has a row where it left and one where it arrived. @param {number} from @param {number} to */
  aligned(from, to) {
    const { state } = this;
    const [before, after] = [state.snapshot("before"), state.snapshot()];
    const { forward, aspects } = state.pipeline.links(state.step);
    /** @type {[number, number][]} */
    const pairs = [];
    let next = after.starts[to] ?? 0;
    for (let a = before.starts[from]; a < before.starts[from + 1]; a++) {
      const stays = forward[a] >= 0 && !(aspects[a] & ASPECT.moved);
      while (stays && next < forward[a]) pairs.push([-1, next++]);
      pairs.push([a, stays ? next++ : -1]);
    }
    while (to >= 0 && next < after.starts[to + 1]) pairs.push([-1, next++]);
    return pairs.filter(([a, b]) => (a < 0 ? state.showsInstruction("after", b) : state.showsInstruction("before", a)));
  }

  comparison() {
    const { state } = this;
    const { pipeline, step } = state;
    const [before, after] = [state.snapshot("before"), state.snapshot()];
    /** @type {DiffRow[]} */
    const all = [];
    const isSelected = selectionTest(state, "after");
    for (const [from, to, changes] of pipeline.steps[step].marks?.blocks ?? []) {
      const build = () => {
        const left = from < 0 ? el("div", "ml-head") : this.head(before.blocks[from], to < 0 ? changes : []);
        return el("div", "ml-row", left, to < 0 ? el("div", "ml-head") : this.head(after.blocks[to], changes));
      };
      const head = all.length;
      all.push({ build, changed: changes.length > 0, wanted: changes.length > 0 });
      let wantedUntil = head;
      for (const [a, b] of this.aligned(from, to)) {
        const changed = a < 0 || b < 0 || Boolean(pipeline.change(step, "after", b, state.visible));
        const n = all.length;
        all.push({ build: () => this.pairRow(a, b), changed, pair: [a, b], wanted: n <= wantedUntil });
        if (changed || problemAt(state, b) || isSelected(b) || this.isHit([a, b])) {
          for (const near of [all[head], ...all.slice(Math.max(head, n - CONTEXT))]) near.wanted = true;
          wantedUntil = n + CONTEXT;
        }
      }
    }
    return [...this.preface(all.some((row) => row.changed)), ...this.folded(all)];
  }

  /** Changes to the stack frame, or why nothing looks changed. @param {boolean} anyChange @returns {DiffRow[]} */
  preface(anyChange) {
    const { state } = this;
    const [old, now] = [state.snapshot("before").frame, state.snapshot().frame];
    const differing = now.flatMap((line, n) => (line === old[n] ? [] : [[old[n], line]]));
    if (differing.length) {
      const cell = (/** @type {string} */ text) => codeCell("", text ? [text] : []);
      const rows = () => differing.map((sides) => el("div", "ml-row", ...sides.map(cell)));
      const summary = `Stack frame: ${differing.length} of ${now.length} objects new or changed`;
      return [{ build: () => el("details", "ml-frame", el("summary", "ml-fold", summary), ...rows()) }];
    }
    if (anyChange) return [];
    const { structure, debugTally } = state.pipeline.steps[state.step];
    if (structure) return [{ build: () => notice(`No instruction that is shown changed: ${structure}.`) }];
    const hidden = Object.values(state.pipeline.links(state.step).aspects).reduce((a, b) => a | b, 0);
    const [name, what] =
      hidden & ASPECT.liveness
        ? ["liveness", "kill and dead flags"]
        : hidden & ASPECT.memory
          ? ["memory", "memory operands"]
          : ["debug", debugTally ? "debug instructions" : "debug information"];
    const show = button("Show", `Show ${what}`, () => state.toggle(name));
    return [{ build: () => notice(`This pass changed only ${what}. `, show) }];
  }

  /** @param {DiffRow[]} all */
  folded(all) {
    /** @type {DiffRow[]} */
    const rows = [];
    for (let start = 0; start < all.length; ) {
      let end = start;
      while (end < all.length && !all[end].wanted) end++;
      const first = start;
      if (end - start > 2 && !this.unfolded.has(start)) {
        const count = all.slice(start, end).filter((row) => row.pair).length;
        const unfold = () => {
          this.unfolded.add(first);
          this.show();
        };
        rows.push({ build: () => button(`⋯ ${count} unchanged`, "Show them", unfold, "ml-fold") });
        start = end;
      }
      while (start <= end && start < all.length) rows.push(all[start++]);
    }
    return rows;
  }

  /** @param {number} a @param {number} b */
  pairRow(a, b) {
    const { state } = this;
    const { forward, backward } = state.pipeline.links(state.step);
    /** @param {Side} side @param {number} position @param {string} words */
    const gap = (side, position, words) => {
      const { blocks, owners } = state.snapshot(side);
      return el("div", "ml-cell ml-empty", position >= 0 && `${words} ${blocks[owners[position]].label}`);
    };
    const left = a < 0 ? gap("before", backward[b], "moved here from") : instructionCell(state, "before", a);
    const right = b < 0 ? gap("after", forward[a], "moved to") : instructionCell(state, "after", b);
    return el("div", "ml-row", left, right);
  }

  reveal() {
    const { state } = this;
    const [before, after] = [selectionTest(state, "before"), selectionTest(state, "after")];
    const chosen = (/** @type {DiffRow} */ { pair }) => pair && (before(pair[0]) || after(pair[1]));
    const tests = [
      (/** @type {DiffRow} */ row) => row.changed && chosen(row),
      chosen,
      (/** @type {DiffRow} */ row) => row.pair && problemAt(state, row.pair[1])?.[0] === "error",
      (/** @type {DiffRow} */ row) => row.pair && this.isHit(row.pair),
    ];
    const index = tests.map((test) => this.rows.findIndex(test)).find((n) => n >= 0);
    if (index !== undefined) this.list.reveal(index);
  }
}
