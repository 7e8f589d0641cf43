import { blockHead, instructionCell, isHit, paintSelection, problemAt, selectionTest } from "./code.js";
import { button, el, indexesWhere, LazyList, notice } from "./dom.js";
import { ASPECT } from "./history.js";
import { IrColumn } from "./origins.js";
import { State } from "./state.js";

/** @typedef {{build: () => Node, changed?: boolean, pair?: [number, number]}} DiffRow */

const CONTEXT = 2;

/** @implements {Pane} */
export class DiffPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.scroller = el("div", "ml-scroll ml-code");
    this.ir = new IrColumn(state, this.scroller, () => this.reveal());
    this.titles = el("div", "ml-titles");
    this.element = el("div", "ml-diff", this.titles, el("div", "ml-columns", this.ir.element, this.scroller));
    this.list = new LazyList(this.scroller, (chunk) => {
      paintSelection(state, chunk);
      if (!this.ir.element.hidden) this.ir.paint();
    });
    /** @type {DiffRow[]} */
    this.rows = [];
    /** @type {Set<number>} */
    this.unfolded = new Set();
    this.shownStep = "";
    this.stops = this.list.stopsAt([]);
  }

  show() {
    const { state } = this;
    const { pipeline, step } = state;
    const key = `${state.function} ${step}`;
    const same = key === this.shownStep;
    if (!same) this.unfolded.clear();
    this.shownStep = key;
    const fresh = pipeline.snapshot(step, "before").blocks.length === 0;
    const ir = fresh ? pipeline.data.ir : null;
    const { changed, shown, name } = pipeline.steps[step];
    const single = fresh || !changed;
    const titles = single
      ? [...(ir ? ["LLVM IR"] : []), fresh || !shown || name === "input" ? "Machine IR" : "Unchanged"]
      : ["Before", "After"];
    this.titles.replaceChildren(...titles.map((title) => el("div", "", title)));
    this.rows = single ? this.listing() : this.comparison();
    const top = same ? this.scroller.scrollTop : 0;
    this.scroller.replaceChildren(...this.list.fill(this.rows.length, (n) => this.rows[n].build()));
    this.scroller.scrollTop = top;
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

  /** @param {Side} side @param {number} position */
  isShown(side, position) {
    const { pipeline, step, shows } = this.state;
    return shows.debug || !pipeline.isDebug(pipeline.snapshot(step, side).lines[position]);
  }

  listing() {
    const { state } = this;
    const snapshot = state.pipeline.snapshot(state.step);
    return snapshot.blocks.slice(0, snapshot.present).flatMap((block, index) => {
      /** @type {DiffRow[]} */
      const rows = [{ build: () => blockHead(block) }];
      for (let b = snapshot.starts[index]; b < snapshot.starts[index + 1]; b++) {
        if (this.isShown("after", b)) rows.push({ build: () => instructionCell(state, "after", b), pair: [-1, b] });
      }
      return rows;
    });
  }

  /** Positions side by side. A moved instruction has a row where it left and one where it arrived. @param {number} from @param {number} to */
  aligned(from, to) {
    const { pipeline, step } = this.state;
    const [before, after] = [pipeline.snapshot(step, "before"), pipeline.snapshot(step)];
    const { forward, aspects } = pipeline.links(step);
    /** @type {[number, number][]} */
    const pairs = [];
    let next = after.starts[to] ?? 0;
    for (let a = before.starts[from]; a < before.starts[from + 1]; a++) {
      const stays = forward[a] >= 0 && !(aspects[a] & ASPECT.moved);
      while (stays && next < forward[a]) pairs.push([-1, next++]);
      pairs.push([a, stays ? next++ : -1]);
    }
    while (to >= 0 && next < after.starts[to + 1]) pairs.push([-1, next++]);
    return pairs.filter(([a, b]) => (a < 0 ? this.isShown("after", b) : this.isShown("before", a)));
  }

  comparison() {
    const { state } = this;
    const { pipeline, step } = state;
    const [before, after] = [pipeline.snapshot(step, "before"), pipeline.snapshot(step)];
    /** @type {(DiffRow & {wanted?: boolean, head?: boolean})[]} */
    const all = [];
    const isSelected = selectionTest(state, "after");
    for (const [from, to, moved, changes] of pipeline.steps[step].diff?.blocks ?? []) {
      const remarks =
        to < 0
          ? []
          : from < 0
            ? ["new block"]
            : [...changes.map((c) => `${c} changed`), ...(moved ? ["block moved"] : [])];
      const build = () =>
        el(
          "div",
          "ml-row",
          from < 0 ? el("div", "ml-head") : blockHead(before.blocks[from], to < 0 ? ["block removed"] : []),
          to < 0 ? el("div", "ml-head") : blockHead(after.blocks[to], remarks),
        );
      const head = { build, head: true, changed: to < 0 || remarks.length > 0, wanted: to < 0 || remarks.length > 0 };
      const rows = this.aligned(from, to).map(([a, b]) => {
        const changed = a < 0 || b < 0 || Boolean(pipeline.change(step, "after", b, state.visible));
        const notable = changed || problemAt(state, b) || isSelected(b) || this.isHit([a, b]);
        return {
          build: () => this.pairRow(a, b),
          changed,
          notable,
          wanted: false,
          pair: /** @type {[number, number]} */ ([a, b]),
        };
      });
      rows.forEach((row, n) => {
        if (row.notable)
          for (const near of [head, ...rows.slice(Math.max(0, n - CONTEXT), n + CONTEXT + 1)]) near.wanted = true;
      });
      all.push(head);
      for (const row of rows) all.push(row);
    }
    return [...this.preface(all.some((row) => row.changed)), ...this.folded(all)];
  }

  /** Changes to the stack frame, or why nothing looks changed. @param {boolean} anyChange @returns {DiffRow[]} */
  preface(anyChange) {
    const { state } = this;
    const [old, now] = [state.pipeline.snapshot(state.step, "before").frame, state.pipeline.snapshot(state.step).frame];
    const differing = now.flatMap((line, n) => (line === old[n] ? [] : [[old[n], line]]));
    if (differing.length) {
      const cell = (/** @type {string} */ text) =>
        el("div", text ? "ml-cell" : "ml-cell ml-empty", text && el("i", "", " "), text);
      const build = () =>
        el(
          "details",
          "ml-frame",
          el("summary", "ml-fold", `Stack frame: ${differing.length} of ${now.length} objects new or changed`),
          ...differing.map(([a, b]) => el("div", "ml-row", cell(a), cell(b))),
        );
      return [{ build }];
    }
    if (anyChange) return [];
    const hidden = Object.values(state.pipeline.links(state.step).aspects).reduce((a, b) => a | b, 0);
    const [name, what] =
      hidden & ASPECT.liveness
        ? ["liveness", "kill and dead flags"]
        : hidden & ASPECT.memory
          ? ["memory", "memory operands"]
          : ["debug", "debug information"];
    return [
      {
        build: () =>
          notice(
            `This pass changed only ${what}. `,
            button("Show", `Show ${what}`, () => state.toggle(name)),
          ),
      },
    ];
  }

  /** @param {(DiffRow & {wanted?: boolean, head?: boolean})[]} all */
  folded(all) {
    /** @type {DiffRow[]} */
    const rows = [];
    for (let start = 0; start < all.length; ) {
      let end = start;
      while (end < all.length && !all[end].wanted) end++;
      const first = start;
      if (end - start > 2 && !this.unfolded.has(start)) {
        const count = all.slice(start, end).filter((row) => !row.head).length;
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
    const { pipeline, step } = state;
    const { forward, backward } = pipeline.links(step);
    /** @param {Side} side @param {number} position @param {string} words */
    const gap = (side, position, words) => {
      const snapshot = pipeline.snapshot(step, side);
      return el(
        "div",
        "ml-cell ml-empty",
        position >= 0 && `${words} ${snapshot.blocks[snapshot.owners[position]].label}`,
      );
    };
    return el(
      "div",
      "ml-row",
      a < 0 ? gap("before", backward[b], "moved here from") : instructionCell(state, "before", a),
      b < 0 ? gap("after", forward[a], "moved to") : instructionCell(state, "after", b),
    );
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
