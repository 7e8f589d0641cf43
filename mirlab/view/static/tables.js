import { button, el, notice, searchBox } from "./dom.js";
import { State } from "./state.js";

const LINK_COLUMNS = ["step", "position", "side"];
const PAGE = 100;

/** @param {unknown} value */
function cellText(value) {
  return value === null ? "" : Array.isArray(value) ? value.join(", ") : String(value);
}

/** @implements {Pane} */
export class TablesPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.name = "vregs";
    this.filter = searchBox("Filter rows", () => this.draw());
    this.chips = el("div", "ml-chips");
    this.about = el("span", "ml-status");
    this.scroller = el("div", "ml-scroll");
    this.element = el("div", "ml-tables", this.chips, el("div", "ml-bar", this.filter, this.about), this.scroller);
    /** @type {{columns: string[], rows: any[][], about: string}} */
    this.table = { columns: [], rows: [], about: "" };
    this.linked = true;
    this.sort = { column: -1, sign: 1 };
    this.more = () => {};
    this.turn = 0;
    this.scroller.addEventListener("scroll", () => {
      if (this.scroller.scrollTop + 2 * this.scroller.clientHeight > this.scroller.scrollHeight) this.more();
    });
  }

  async show() {
    const { state } = this;
    /** @type {Record<string, string[]>} */
    const { ofSnapshot, ofHistory } = await state.ask("tables");
    const { targetTables } = state.pipeline.data;
    const ofTarget = targetTables.map(([name]) => name);
    if (![...ofSnapshot, ...ofHistory, ...ofTarget].includes(this.name)) this.name = ofSnapshot[0];
    const chip = (/** @type {string} */ name) => {
      const choose = () => {
        Object.assign(this, { name, sort: { column: -1, sign: 1 } });
        state.changed("all");
      };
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
    const table = await state
      .ask(...(unlinked ?? ["table", state.function, this.name, ...snapshot]))
      .catch((error) => ({ columns: [], rows: [], about: error.message }));
    if (turn !== this.turn) return;
    this.table = table;
    this.linked = !unlinked;
    this.draw();
  }

  draw() {
    const { columns, about } = this.table;
    const shown = columns.flatMap((name, n) => (LINK_COLUMNS.includes(name) ? [] : [n]));
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = this.table.rows.filter((row) =>
      words.every((word) => shown.some((n) => cellText(row[n]).toLowerCase().includes(word))),
    );
    const { column, sign } = this.sort;
    const order = new Intl.Collator("en", { numeric: true });
    if (column >= 0) rows.sort((a, b) => sign * order.compare(cellText(a[column]), cellText(b[column])));
    this.about.textContent = this.about.title = `${rows.length} row${rows.length === 1 ? "" : "s"}. ${about}`;
    const heads = shown.map((n) => {
      const resort = () => {
        this.sort = { column: n, sign: n === column ? -sign : 1 };
        this.draw();
      };
      return el("th", "", button(columns[n] + (n === column ? (sign > 0 ? " ▲" : " ▼") : ""), "Sort", resort));
    });
    const body = el("tbody");
    this.more = () =>
      body.append(...rows.slice(body.rows.length, body.rows.length + PAGE).map((row) => this.row(row, shown)));
    this.more();
    this.scroller.replaceChildren(
      rows.length ? el("table", "", el("thead", "", el("tr", "", ...heads)), body) : notice("No rows."),
    );
  }

  /** @param {any[]} values @param {number[]} shown */
  row(values, shown) {
    const { state } = this;
    const cells = shown.map((n) => {
      const text = cellText(values[n]);
      const cell = el("td", text.length > 60 ? "ml-long ml-longer" : text.length > 20 ? "ml-long" : "", text);
      if (/^[%$][\w$-]+$/.test(text)) cell.dataset.register = text;
      if (text === state.register) cell.classList.add("ml-selected");
      return cell;
    });
    const row = el("tr", this.linked ? "" : "ml-clipped", ...cells);
    if (!this.linked) {
      row.addEventListener("click", () => row.classList.toggle("ml-clipped"));
      return row;
    }
    row.addEventListener("click", (event) => {
      event.stopPropagation();
      const [step, position, side, block] = [...LINK_COLUMNS, "block"].map(
        (name) => values[this.table.columns.indexOf(name)],
      );
      state.step = step ?? state.step;
      const snapshot = state.pipeline.snapshot(state.step);
      const first =
        this.name === "blocks" ? snapshot.starts[snapshot.blocks.findIndex((b) => b.number === block)] : null;
      state.adopt(
        this.name === "vregs"
          ? values[0]
          : (position ?? (first !== null && first < snapshot.lines.length ? first : null)),
        side ?? "after",
      );
      state.go(state.step, "diff");
    });
    return row;
  }
}
