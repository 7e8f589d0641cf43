import { paintSelection, textLine } from "../code.js";
import { button, el, flash, indexesWhere, notice, scrollWithin } from "../dom.js";
import { matchesSearch } from "../model/search.js";

const LINES_IN_CHUNK = 100;
const DEBUG_LINE = /^\s*(?:\.(?:loc|file|cv_loc)\s|(?:#|\/\/|;|@)+ ?DEBUG_(?:VALUE|LABEL):)/;

/**
 * @typedef {object} AssemblyAnswer
 * @property {string} [text]
 * @property {string} [why] Why there is no text.
 * @property {Record<number, [number, Record<string, [string, number][]>]>} sources
 * @property {number[]} [sizes] The bytes of each line. Empty where they are not known.
 * @property {number | null} [bytes]
 * @property {number} [padding]
 */

/** @param {number} bytes @param {number | undefined} padding @param {number[]} sizes */
function describeSize(bytes, padding, sizes) {
  const total = `${bytes.toLocaleString("en")} ${bytes === 1 ? "byte" : "bytes"} in the object file`;
  if (!sizes.length) return `${total}. The size of each line is not known.`;
  return `${total}${padding ? `, ${padding} of them padding` : ""}. The margin has each line's share.`;
}

/** Every line is in the page, so that it can be selected and found. @implements {Pane} */
export class AssemblyPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.scroller = el("div", "ml-scroll ml-code");
    this.copier = button("Copy", "Copy the whole function", () => this.copy(), "ml-copy");
    this.total = el("div", "ml-byte-total");
    this.element = el("div", "ml-assembly", this.scroller, this.total, this.copier);
    /** @type {HTMLElement[]} */
    this.rows = [];
    this.text = "";
    this.shown = "";
    /** @type {Stops} */
    this.stops = { places: [], current: -1, visit: (n) => this.visit(this.rows[n]) };
  }

  async show() {
    const { state } = this;
    if (state.function !== this.shown) await this.load(state.function);
    if (!state.ready) return;
    const { search } = state;
    for (const row of this.rows) row.hidden = !state.shows.debug && DEBUG_LINE.test(row.textContent ?? "");
    const fits = (/** @type {HTMLElement} */ node) =>
      matchesSearch(state, node.dataset.register ?? "") || this.contains(node);
    for (const node of this.scroller.querySelectorAll(".ml-hit")) node.classList.remove("ml-hit");
    const places = indexesWhere(search ? this.rows : [], (row) => {
      if (row.hidden) return false;
      const words = /** @type {HTMLElement[]} */ ([...row.children]).filter(fits);
      const hits = words.length || !this.contains(row) ? words : [row];
      for (const node of hits) node.classList.add("ml-hit");
      return hits.length;
    });
    Object.assign(this.stops, { places, current: -1 });
    paintSelection(state, this.scroller);
  }

  /** @param {Element} node */
  contains(node) {
    const plain = (/** @type {string} */ text) => text.toLowerCase().replace(/\s+/g, " ");
    return plain(node.textContent ?? "").includes(plain(this.state.search));
  }

  /** @param {string} name */
  async load(name) {
    const { state } = this;
    this.shown = "";
    this.copier.hidden = true;
    this.total.replaceChildren();
    this.scroller.replaceChildren(notice("Compiling…"));
    /** @type {AssemblyAnswer} */
    const { text = "", why, sources, sizes = [], bytes, padding } = await state.ask("assembly", name);
    if (name !== state.function || !state.ready) return;
    Object.assign(this, { shown: name, text });
    this.copier.hidden = !text;
    this.total.textContent = bytes ? describeSize(bytes, padding, sizes) : "";
    this.element.classList.toggle("ml-sized", sizes.length > 0);
    this.scroller.dataset.point = String(state.pipeline.steps.length);
    this.rows = (text ? text.split("\n") : []).map((line, n) => {
      const [position, registers] = sources[n] ?? [-1, {}];
      /** @type {Map<string, number>} */
      const seen = new Map();
      const row = textLine(line, (word) => {
        const operands = Object.hasOwn(registers, word) ? registers[word] : null;
        if (!operands) return word[0] === "%" ? el("span", "tp", word) : word;
        const turn = seen.get(word) ?? 0;
        seen.set(word, turn + 1);
        const [register, operand] = operands[turn] ?? [operands[0][0], -1];
        const span = el("span", "tp", word);
        Object.assign(span.dataset, { register, operand });
        return span;
      });
      if (position >= 0) row.dataset.position = String(position);
      if (sizes[n]) row.dataset.bytes = String(sizes[n]);
      return row;
    });
    this.scroller.replaceChildren(text ? "" : notice(`There is no assembly: ${why}`));
    for (let start = 0; start < this.rows.length; start += LINES_IN_CHUNK) {
      const chunk = el("div", "ml-chunk", ...this.rows.slice(start, start + LINES_IN_CHUNK));
      chunk.style.containIntrinsicHeight = `auto ${chunk.children.length * 18}px`;
      this.scroller.append(chunk);
    }
  }

  /** navigator.clipboard does not exist on a Jupyter server reached by plain HTTP. */
  copy() {
    const write = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", this.text);
      event.preventDefault();
      event.stopPropagation();
    };
    document.addEventListener("copy", write, true);
    this.copier.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
    document.removeEventListener("copy", write, true);
    setTimeout(() => this.copier.replaceChildren("Copy"), 1500);
  }

  /** @param {Element} row */
  visit(row) {
    scrollWithin(this.scroller, row);
    flash(row);
  }

  reveal() {
    const selected = this.scroller.querySelector(".ml-selected");
    if (selected) scrollWithin(this.scroller, selected);
  }
}
