import { codeCell, textLine } from "../code.js";
import { el, indexesWhere, LazyList, notice } from "../dom.js";

/** The diff of one of the IR passes that come before selection. @implements {Pane} */
export class IrPassPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.list = new LazyList();
    const titles = el("div", "ml-titles", el("div", "", "LLVM IR before"), el("div", "", "After"));
    this.element = el("div", "ml-diff", titles, this.list.element);
    this.stops = this.list.stopsAt([]);
  }

  show() {
    const rows = this.state.irStep?.rows ?? [];
    const build = (/** @type {number} */ n) => {
      const row = rows[n];
      if (typeof row === "number") return el("div", "ml-fold", `⋯ ${row} unchanged`);
      const [before, after, change] = row;
      const cells = [before, after].map((text) => codeCell(change, text ? [...textLine(text).childNodes] : []));
      return el("div", "ml-row", ...cells);
    };
    this.list.fill(rows.length, build, 0);
    if (!rows.length) this.list.element.append(notice("No change."));
    const differs = rows.map((row) => typeof row !== "number" && row[2]);
    this.stops = this.list.stopsAt(indexesWhere(differs, (each, n) => each && !differs[n - 1]));
  }
}
