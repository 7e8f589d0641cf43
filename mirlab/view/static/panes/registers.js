import { blockHead, instructionCell, isHit, paintSelection, selectionTest } from "../code.js";
import { el, indexesWhere, LazyList } from "../dom.js";

/** @typedef {{register: string, first: number, last: number}} Segment */

/** Put segments in as few lanes as possible, keeping a register in its lane when that is free. @param {Record<string, [number, number][]>} ranges @param {number} length */
function inLanes(ranges, length) {
  const names = Object.keys(ranges);
  const virtual = names.filter((name) => name[0] === "%");
  const segments = (virtual.length ? virtual : names).flatMap((register) =>
    ranges[register].map(([first, last]) => ({ register, first, last })),
  );
  /** @type {Segment[][]} */
  const rows = Array.from({ length }, () => []);
  /** @type {number[]} */
  const busyUntil = [];
  const usual = new Map();
  for (const segment of segments.sort((a, b) => a.first - b.first || b.last - a.last)) {
    let lane = usual.get(segment.register);
    if (!(busyUntil[lane] < segment.first)) lane = busyUntil.findIndex((end) => end < segment.first);
    if (lane < 0) lane = busyUntil.length;
    busyUntil[lane] = segment.last;
    usual.set(segment.register, lane);
    for (let p = segment.first; p <= segment.last; p++) rows[p][lane] = segment;
  }
  return { rows, lanes: busyUntil.length, kind: virtual.length ? "vregs" : "registers" };
}

/** @implements {Pane} */
export class RegistersPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.legend = el("div", "ml-bar ml-legend");
    this.labels = el("div", "ml-live-row ml-labels ml-code");
    this.list = new LazyList((chunk) => paintSelection(state, chunk));
    this.element = el("div", "ml-registers", this.legend, this.labels, this.list.element);
    /** @type {number[]} A position, or -1 - index for a block's head. */
    this.rows = [];
    this.stops = this.list.stopsAt([]);
  }

  async show() {
    const { state } = this;
    const snapshot = state.snapshot();
    /** @type {{ranges: Record<string, [number, number][]>, pressure: {name: string, limit: number, values: number[]}[], exact: boolean, caveat: string | null}} */
    const { ranges, pressure, exact, caveat } = await state.askAboutSnapshot("registers");
    if (!state.ready || snapshot !== state.snapshot()) return;
    const { rows, lanes, kind } = inLanes(ranges, snapshot.lines.length);
    const highest = pressure.map((set) => set.values.reduce((a, b) => Math.max(a, b), 0));
    const peaks = pressure.map((set, n) => `${set.name} peak at ${highest[n]} of ${set.limit}`);
    this.legend.textContent = peaks.length
      ? `Pressure: ${peaks.join(", ")}.${exact ? "" : " The limits are the target's usual ones."}`
      : (caveat ?? "Pressure is not known here.");
    const room = Math.min(280, this.list.element.clientWidth / 3);
    const laneWidth = Math.max(2, Math.min(9, Math.floor(room / Math.max(1, lanes))));
    const width = `${Math.max(100, lanes * laneWidth + 6)}px`;
    const title = el("span", "ml-lanes", `live ${kind}`);
    title.style.width = width;
    this.labels.replaceChildren(
      ...pressure.map(({ name, limit }) =>
        Object.assign(el("span", "ml-pressure", el("small", "", name.replace(/ registers$/, ""))), {
          title: `How many ${name} are live, of ${limit}`,
        }),
      ),
      title,
      el("span", "", "  instruction"),
    );
    this.rows = snapshot.blocks.flatMap((_, index) => [-1 - index, ...state.shownPositions(index)]);
    const build = (/** @type {number} */ n) => {
      const position = this.rows[n];
      if (position < 0) return blockHead(snapshot.blocks[-1 - position]);
      const bars = el("div", "ml-lanes");
      bars.style.width = width;
      rows[position].forEach(({ register, first, last }, lane) => {
        const bar = el("u", `${position === first ? "ml-first" : ""} ${position === last ? "ml-last" : ""}`);
        const hue = [...register].reduce((sum, c) => (sum * 47 + c.charCodeAt(0) * 67) % 360, 0);
        bar.style.cssText = `left:${lane * laneWidth}px;width:${laneWidth - (laneWidth > 5 ? 3 : 1)}px;--hue:${hue}`;
        bar.dataset.register = bar.title = register;
        bars.append(bar);
      });
      const gauges = pressure.map(({ name, limit, values }) => {
        const over = values[position] > limit;
        const gauge = el("span", over ? "ml-pressure ml-over" : "ml-pressure", `${over ? "▲" : ""}${values[position]}`);
        gauge.title = `${name}: ${values[position]} live, limit ${limit}`;
        return gauge;
      });
      return el("div", "ml-live-row", ...gauges, bars, instructionCell(state, "after", position, false));
    };
    this.list.fill(this.rows.length, build);
    const isPeak = (/** @type {number} */ p) => pressure.some(({ values }, n) => values[p] === highest[n]);
    this.stops = this.list.stopsAt(
      indexesWhere(this.rows, (p) => (state.search ? isHit(state, "after", p) : isPeak(p))),
    );
    this.reveal();
  }

  reveal() {
    const index = this.rows.findIndex(selectionTest(this.state, "after"));
    if (index >= 0) this.list.reveal(index);
  }
}
