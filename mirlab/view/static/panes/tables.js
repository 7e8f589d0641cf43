import { paintSelection } from "../code.js";
import { button, el, notice, searchBox } from "../dom.js";
import { firstBelow, SCROLLERS } from "../scroll.js";

const LINK_COLUMNS = ["step", "position", "side"];
/** Sentences get a line of their own under the row, so that they are never off screen. */
const PROSE = ["detail", "message"];
const PAGE = 100;

/** @param {unknown} value */
function cellText(value) {
  return value === null ? "" : Array.isArray(value) ? value.join(", ") : String(value);
}

/** @param {any[][]} columns */
function byRow(columns) {
  return (columns[0] ?? []).map((_, row) => columns.map((column) => column[row]));
}

/** @implements {Pane} */
export class TablesPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.filter = searchBox("Filter rows", (filter) => state.set({ filter }));
    this.chips = el("div", "ml-chips");
    this.about = el("span", "ml-status");
    this.scroller = el("div", "ml-scroll");
    this.element = el("div", "ml-tables", this.chips, el("div", "ml-bar", this.filter, this.about), this.scroller);
    /** @type {{columns: string[], rows: any[][], about: string}} */
    this.table = { columns: [], rows: [], about: "" };
    this.linked = true;
    /** What the rows on screen were drawn from. */
    this.drawnFor = "";
    this.more = () => {};
    this.turn = 0;
    this.scroller.addEventListener("scroll", () => {
      if (this.scroller.scrollTop + 2 * this.scroller.clientHeight > this.scroller.scrollHeight) this.more();
      this.lastScrolled = this.scrolled;
    });
    SCROLLERS.set(this.scroller, this);
    /** Kept for the way back from another pane, since a browser forgets it. */
    this.lastScrolled = [0, 0];
  }

  get name() {
    return this.state.settings.table;
  }

  /** The height on screen of the first row that the headings do not cover. */
  get top() {
    return this.scroller.getBoundingClientRect().top + (this.scroller.querySelector("thead")?.offsetHeight ?? 0);
  }

  /** As for a `LazyList`: the first row on screen, the scroll sideways, and how much of that row is cut off. */
  get scrolled() {
    const { scroller, top } = this;
    const rows = scroller.querySelectorAll("tbody");
    const index = firstBelow(rows, top);
    return [index, scroller.scrollLeft, top - (rows[index]?.getBoundingClientRect().top ?? top)];
  }

  set scrolled([index, left, cut = 0]) {
    const { scroller } = this;
    const rows = scroller.getElementsByTagName("tbody");
    for (let count = -1; count < rows.length && rows.length <= index + PAGE / 2; this.more()) count = rows.length;
    const row = rows[index];
    scroller.scrollTo(left, row ? scroller.scrollTop + row.getBoundingClientRect().top + cut - this.top : 0);
  }

  async show() {
    const { state } = this;
    /** @type {Record<string, string[]>} */
    const { ofSnapshot, ofHistory } = await state.ask("tables");
    const { targetTables } = state.pipeline.data;
    const ofTarget = targetTables.map(([name]) => name);
    if (this.filter.value.trim() !== state.settings.filter) this.filter.value = state.settings.filter;
    const chip = (/** @type {string} */ name) => {
      const choose = () => state.set({ table: name, filter: "", sort: "", descending: false });
      const node = button(name.replace("_", " "), `tables.${name}`, choose);
      node.ariaPressed = String(name === this.name);
      return node;
    };
    this.chips.replaceChildren(
      el("span", "", "After this pass"),
      ...ofSnapshot.map(chip),
      el("span", "", "All passes"),
      ...ofHistory.map(chip),
      ...(ofTarget.length ? [el("span", "", "Target"), ...ofTarget.map(chip)] : []),
    );
    const turn = ++this.turn;
    this.about.textContent = "Working…";
    const snapshot = ofSnapshot.includes(this.name) ? [state.pipeline.steps[state.step].after] : [];
    const unlinked = targetTables[ofTarget.indexOf(this.name)];
    const request = unlinked ?? ["table", state.function, this.name, ...snapshot];
    const isKnown = [...ofSnapshot, ...ofHistory, ...ofTarget].includes(this.name);
    const table = await (isKnown ? state.ask(...request) : Promise.reject(new Error(`There is no table ${this.name}.`)))
      .then(({ columns, cells, about }) => ({ columns, rows: byRow(cells), about }))
      .catch((error) => ({ columns: [], rows: [], about: error.message }));
    if (turn !== this.turn) return;
    this.table = table;
    this.linked = !unlinked;
    const { filter, sort, descending } = state.settings;
    const drawnFor = JSON.stringify([state.function, this.name, filter, sort, descending]);
    this.draw();
    this.scrolled = drawnFor === this.drawnFor ? this.lastScrolled : [0, this.scroller.scrollLeft];
    this.lastScrolled = this.scrolled;
    this.drawnFor = drawnFor;
  }

  draw() {
    const { filter, sort, descending } = this.state.settings;
    const { columns, about } = this.table;
    const shown = columns.flatMap((name, n) => (LINK_COLUMNS.includes(name) ? [] : [n]));
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = this.table.rows.filter((row) =>
      words.every((word) => shown.some((n) => cellText(row[n]).toLowerCase().includes(word))),
    );
    const [column, sign] = [columns.indexOf(sort), descending ? -1 : 1];
    const order = new Intl.Collator("en", { numeric: true });
    const compare = (/** @type {unknown} */ a, /** @type {unknown} */ b) =>
      typeof a === "number" && typeof b === "number" ? a - b : order.compare(cellText(a), cellText(b));
    if (column >= 0) rows.sort((a, b) => sign * compare(a[column], b[column]));
    this.about.textContent = this.about.title = `${rows.length} row${rows.length === 1 ? "" : "s"}. ${about}`;
    const cells = shown.filter((n) => !PROSE.includes(columns[n]));
    const heads = cells.map((n) => {
      const resort = () => this.state.set({ sort: columns[n], descending: n === column && !descending });
      return el("th", "", button(columns[n] + (n === column ? (sign > 0 ? " ▲" : " ▼") : ""), "Sort", resort));
    });
    const table = el("table", "", el("thead", "", el("tr", "", ...heads)));
    this.more = () => {
      const count = table.tBodies.length;
      table.append(...rows.slice(count, count + PAGE).map((row) => this.row(row, cells)));
      paintSelection(this.state, table);
    };
    this.more();
    this.scroller.replaceChildren(rows.length ? table : notice("No rows."));
  }

  /** @param {any[]} values @param {number[]} shown */
  row(values, shown) {
    const cells = shown.map((n) => {
      const text = cellText(values[n]);
      const cell = el("td", text.length > 60 ? "ml-long ml-longer" : text.length > 20 ? "ml-long" : "", text);
      if (/^[%$][\w$-]+$/.test(text)) cell.dataset.register = text;
      if (text.length > 20) cell.title = text;
      return cell;
    });
    const fields = Object.fromEntries(this.table.columns.map((name, n) => [name, values[n]]));
    const sentence = PROSE.map((name) => fields[name]).find(Boolean);
    const prose = sentence && Object.assign(el("td", "", el("div", "", sentence)), { colSpan: shown.length });
    const row = el(
      "tbody",
      !this.linked || prose ? "ml-clipped" : "",
      el("tr", "", ...cells),
      prose && el("tr", "ml-detail", prose),
    );
    row.addEventListener("click", (event) => {
      event.stopPropagation();
      if (getSelection()?.toString()) return;
      if (this.linked) this.follow(fields);
      else row.classList.toggle("ml-clipped");
    });
    return row;
  }

  /** Go to what a row is about. @param {Record<string, any>} fields */
  follow({ step, position, side, block, vreg, squeezed_at: squeezed }) {
    const { state } = this;
    const { pipeline } = state;
    state.step = step ?? state.step;
    if (typeof squeezed === "number") {
      // The shortage is in the code that the allocator received.
      state.setSelection(squeezed, state.step);
      const earlier = pipeline.steps.findLastIndex((each, n) => n < state.step && each.changed);
      return state.go(earlier < 0 ? state.step : earlier, "registers");
    }
    const snapshot = pipeline.snapshot(state.step);
    const first = this.name === "blocks" ? snapshot.starts[snapshot.blocks.findIndex((b) => b.number === block)] : null;
    state.setSelection(this.name === "vregs" ? vreg : (position ?? first), state.point(side ?? "after"));
    state.go(state.step, "diff");
  }
}
