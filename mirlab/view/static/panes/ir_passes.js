import { codeCell, paintSelection, textLine } from "../code.js";
import { button, el, indexesWhere, LazyList } from "../dom.js";
import { mentions } from "../model/search.js";

const IR_CONTEXT = 2;

/** Put a stretch of a line's text into elements. @param {HTMLElement} line @param {number[]} stretch @param {() => HTMLElement} make */
function wrapText(line, [start, end], make) {
  const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let at = 0; at < end && walker.nextNode(); ) {
    const node = /** @type {Text} */ (walker.currentNode);
    if (node.length && at + node.length > start) {
      const range = new Range();
      range.setStart(node, Math.max(0, start - at));
      range.setEnd(node, Math.min(node.length, end - at));
      ranges.push(range);
    }
    at += node.length;
  }
  for (const range of ranges) range.surroundContents(make());
}

/** A statement that a click selects. @param {State} state @param {number} point @param {number} position @param {number[][]} marks */
export function statementCell(state, point, position, change = "", marks = []) {
  if (position < 0) return codeCell("", []);
  const text = state.ir.statements(point)[position];
  const line = textLine(text);
  for (const stretch of marks) wrapText(line, stretch, () => el("mark"));
  const hit = mentions(state, text) ? text.toLowerCase().indexOf(state.search.toLowerCase()) : -1;
  if (hit >= 0) wrapText(line, [hit, hit + state.search.length], () => el("span", "ml-hit"));
  const cell = codeCell(change, [...line.childNodes]);
  Object.assign(cell.dataset, { point, position });
  return cell;
}

/** The diff of one of the IR passes that come before selection. @implements {Pane} */
export class IrPassPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.list = new LazyList((chunk) => paintSelection(state, chunk));
    this.titles = el("div", "ml-titles");
    this.element = el("div", "ml-diff", this.titles, this.list.element);
    /** @type {(IrRow | [number, number])[]} A pair is the start and end of a fold. */
    this.rows = [];
    /** @type {Set<number>} */
    this.unfolded = new Set();
    this.shownStep = "";
    this.stops = this.list.stopsAt([]);
  }

  show() {
    const { state } = this;
    const { place, ir } = state;
    const { changed } = ir.step(place);
    const key = `${state.function} ${place}`;
    const same = key === this.shownStep;
    if (!same) this.unfolded.clear();
    this.shownStep = key;
    const titles = changed ? ["LLVM IR before", "After"] : ["LLVM IR, unchanged"];
    this.titles.replaceChildren(...titles.map((title) => el("div", "", title)));
    const rows = changed ? this.folded(ir.rows(place)) : ir.rows(place);
    this.rows = rows;
    const build = (/** @type {number} */ n) => {
      const row = rows[n];
      if (Array.isArray(row)) return this.fold(...row);
      const after = statementCell(state, place + 1, row.after, row.change, row.marks?.[1]);
      if (!changed) return after;
      return el("div", "ml-row", statementCell(state, place, row.before, row.change, row.marks?.[0]), after);
    };
    this.list.fill(rows.length, build, same ? undefined : 0);
    const differs = rows.map((row) => !Array.isArray(row) && row.change);
    this.stops = this.list.stopsAt(
      indexesWhere(rows, (row, n) => (state.search ? this.isHit(row) : differs[n] && !differs[n - 1])),
    );
    if (!same) this.reveal();
  }

  /** @param {IrRow | [number, number]} row */
  isHit(row) {
    const { state } = this;
    return !Array.isArray(row) && state.ir.fits(state.place, row, (text) => mentions(state, text));
  }

  /** @param {number} start @param {number} end */
  fold(start, end) {
    const unfold = () => {
      for (let n = start; n < end; n++) this.unfolded.add(n);
      this.show();
    };
    return button(`⋯ ${end - start} unchanged`, "Show them", unfold, "ml-fold");
  }

  /** Changes, hits and the selection stay, with their neighbours and their block's label. @param {IrRow[]} all */
  folded(all) {
    const { state } = this;
    const chosen = state.irTrack.get(state.place);
    const wanted = all.map((_, n) => this.unfolded.has(n));
    let label = 0;
    all.forEach((row, n) => {
      if (state.ir.fits(state.place, row, (text) => text.endsWith(":"))) label = n;
      if (!row.change && row !== chosen && !this.isHit(row)) return;
      wanted.fill(true, Math.max(0, n - IR_CONTEXT), n + IR_CONTEXT + 1);
      wanted[label] = true;
    });
    /** @type {IrPassPane["rows"]} */
    const rows = [];
    for (let start = 0, end = 0; start < all.length; start = end) {
      while (end < all.length && wanted[end] === wanted[start]) end++;
      if (!wanted[start] && end - start > 2) rows.push([start, end]);
      else for (const row of all.slice(start, end)) rows.push(row);
    }
    return rows;
  }

  /** Where a machine instruction came from may be known only after the pass is drawn. */
  selected() {
    const chosen = this.state.irTrack.get(this.state.place);
    if (!chosen) return;
    if (!this.rows.includes(chosen)) this.show();
    if (!this.state.isPickedInIr) this.reveal();
  }

  reveal() {
    const chosen = this.state.irTrack.get(this.state.place);
    const index = chosen ? this.rows.indexOf(chosen) : this.rows.findIndex((row) => this.isHit(row));
    if (index >= 0) this.list.reveal(index);
  }
}
