import { textLine } from "./code.js";
import { el, indexesWhere, LazyList, notice } from "./dom.js";
import { State } from "./state.js";

/** @param {string} text @param {string} change */
function irCell(text, change) {
  if (!text) return el("div", "ml-cell ml-empty");
  const sign = { added: "+", removed: "−", modified: "~" }[change] ?? " ";
  return el("div", `ml-cell ml-${change}`, el("i", "", sign), ...textLine(text).childNodes);
}

/** The diff of one of the IR passes that come before selection. @implements {Pane} */
export class EarlyPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.scroller = el("div", "ml-scroll ml-code");
    const titles = el("div", "ml-titles", el("div", "", "LLVM IR before"), el("div", "", "After"));
    this.element = el("div", "ml-diff", titles, this.scroller);
    this.list = new LazyList(this.scroller, () => {});
    this.stops = this.list.stopsAt([]);
  }

  show() {
    const rows = this.state.earlyStep?.rows ?? [];
    const build = (/** @type {number} */ n) => {
      const row = rows[n];
      if (typeof row === "number") return el("div", "ml-fold", `⋯ ${row} unchanged`);
      const [before, after, differs] = row;
      const change = !differs ? "same" : !before ? "added" : !after ? "removed" : "modified";
      return el("div", "ml-row", irCell(before, change), irCell(after, change));
    };
    this.scroller.replaceChildren(...(rows.length ? this.list.fill(rows.length, build) : [notice("No change.")]));
    this.scroller.scrollTop = 0;
    const differs = rows.map((row) => typeof row !== "number" && row[2]);
    this.stops = this.list.stopsAt(indexesWhere(differs, (each, n) => each && !differs[n - 1]));
  }
}
