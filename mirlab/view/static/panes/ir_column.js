import { textLine } from "../code.js";
import { el, LazyList } from "../dom.js";
import { selectIrLine } from "../model/origins.js";

/** Each line that is shown, with its number. @param {string} ir @param {boolean} debug @returns {[string, number][]} */
export function irLines(ir, debug) {
  return ir.split("\n").flatMap((line, n) => {
    const text = (debug ? line : line.replace(/,? !dbg !\d+|^ +#dbg_.*/g, "")).replace(/: +; preds/, ":  ; preds");
    return text ? [/** @type {[string, number]} */ ([text, n + 1])] : [];
  });
}

/** The IR beside the first step. A click on either side marks its counterpart on the other. */
export class IrColumn {
  /** @param {State} state @param {HTMLElement} machine Holds the machine instructions. @param {() => void} reveal */
  constructor(state, machine, reveal) {
    this.state = state;
    this.machine = machine;
    this.list = new LazyList(() => this.paint());
    this.status = el("div", "ml-ir-status");
    this.element = el("div", "ml-ir", this.list.element, this.status);
    /** @type {[string, number][]} */
    this.lines = [];
    this.list.element.addEventListener("click", async ({ target }) => {
      const row = /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest("[data-ir]"));
      if (!row || getSelection()?.toString()) return;
      await selectIrLine(state, Number(row.dataset.ir));
      reveal();
    });
  }

  /** @param {string | null} ir */
  show(ir) {
    this.lines = ir ? irLines(ir, this.state.shows.debug) : [];
    this.element.hidden = !ir;
    const build = (/** @type {number} */ n) => {
      const [text, number] = this.lines[n];
      const row = textLine(text);
      if (/^ {2}[^\s#\]]/.test(text)) row.dataset.ir = String(number);
      return row;
    };
    this.list.fill(this.lines.length, build);
    this.follow();
  }

  /** Mark what the selected instruction came from, and bring that into view. */
  follow() {
    const { state } = this;
    if (this.element.hidden) return;
    if (state.track) state.askOnDemand("selection");
    const index = this.lines.findIndex(([, number]) => number === state.irLine);
    if (index >= 0) this.list.reveal(index);
    this.paint();
  }

  paint() {
    const { state } = this;
    const { selection } = state.onDemand;
    const line = state.irLine ?? null;
    for (const node of this.list.element.querySelectorAll("[data-ir]"))
      node.classList.toggle("ml-counterpart", node.getAttribute("data-ir") === String(line));
    for (const node of this.element.hidden ? [] : this.machine.querySelectorAll("[data-position]"))
      node.classList.toggle("ml-counterpart", selection?.lines?.[Number(node.getAttribute("data-position"))] === line);
    const lacking =
      line && !state.track
        ? "This became no instruction of its own. It was folded into its users, or needs none."
        : state.track && !line && "LLVM keeps no origin for this instruction.";
    this.status.textContent = selection
      ? selection.error || selection.caveat || (selection.lines && lacking) || ""
      : "";
  }
}
