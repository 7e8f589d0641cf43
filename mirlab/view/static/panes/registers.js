import { blockHead, instructionCell, isHit, paintSelection, selectionTest } from "../code.js";
import { el, indexesWhere, LazyList } from "../dom.js";
import { briefly } from "../model/value.js";

/** @typedef {{register: string, first: number, last: number}} Segment */

/** Put segments in as few lanes as possible, keeping a register in its lane when that is free. A range is its first position and how many follow. @param {Record<string, [number, number][]>} ranges @param {number} length */
function inLanes(ranges, length) {
  const names = Object.keys(ranges);
  const virtual = names.filter((name) => name[0] === "%");
  const segments = (virtual.length ? virtual : names).flatMap((register) =>
    ranges[register].map(([first, more]) => ({ register, first, last: first + more })),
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

/**
 * @typedef {object} SpillMarks
 * @property {{step: number, position: number, text: string, vregs: string[]}[]} shortages The worst first.
 * @property {[number, number, string, string][]} accesses Each one's step, position, kind and vreg.
 */

/** By position in the code on screen, the shortages and spill code there. @param {State} state @param {SpillMarks} marks */
function spillNotes(state, { shortages, accesses }) {
  /** @type {Map<number, string[]>} */
  const notes = new Map();
  /** @param {number} point @param {number} position @param {string} text */
  const add = (point, position, text) => {
    const here = state.pipeline.track(point, position).positions[state.point()];
    if (here >= 0) notes.set(here, [...(notes.get(here) ?? []), text]);
  };
  for (const each of shortages) add(each.step, each.position, describeShortage(each));
  for (const [step, position, kind, vreg] of accesses) {
    if (step < state.point()) add(step + 1, position, `${kind} of ${vreg}`);
  }
  return notes;
}

/** @param {SpillMarks["shortages"][0]} shortage */
function describeShortage({ text, vregs }) {
  return `▲ At allocation, ${text}. Spilled: ${briefly(vregs)}.`;
}

/** @implements {Pane} */
export class RegistersPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.legend = el("div", "ml-bar ml-legend");
    this.shortage = el("div", "ml-bar ml-shortage");
    this.labels = el("div", "ml-live-row ml-labels ml-code");
    this.list = new LazyList((chunk) => paintSelection(state, chunk));
    this.element = el("div", "ml-registers", this.legend, this.shortage, this.labels, this.list.element);
    /** @type {number[]} A position, or -1 - index for a block's head. */
    this.rows = [];
    this.stops = this.list.stopsAt([]);
  }

  async show() {
    const { state } = this;
    const snapshot = state.snapshot();
    /** @type {{ranges: Record<string, [number, number][]>, pressure: {name: string, limit: number, values: number[]}[], exact: boolean, caveat: string | null}} */
    const { ranges, pressure, exact, caveat } = await state.askAboutSnapshot("registers");
    /** @type {SpillMarks} */
    const marks = await state.ask("registers", state.function).catch(() => ({ shortages: [], accesses: [] }));
    if (!state.ready || snapshot !== state.snapshot()) return;
    const notes = spillNotes(state, marks);
    const spilled = new Set(marks.accesses.map(([, , , vreg]) => vreg));
    const [worst, ...others] = marks.shortages;
    this.shortage.textContent = worst ? describeShortage(worst) : "";
    if (others.length) this.shortage.append(` This is the worst of ${others.length + 1} shortages.`);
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
        if (spilled.has(register)) {
          bar.classList.add("ml-spilled");
          bar.title += ", which is spilled";
        }
        bars.append(bar);
      });
      const gauges = pressure.map(({ name, limit, values }) => {
        const over = values[position] > limit;
        const gauge = el("span", over ? "ml-pressure ml-over" : "ml-pressure", `${over ? "▲" : ""}${values[position]}`);
        gauge.title = `${name}: ${values[position]} live, limit ${limit}`;
        return gauge;
      });
      const cell = instructionCell(state, "after", position, false);
      cell.append(...(notes.get(position) ?? []).map((text) => el("div", "ml-problem ml-warning", text)));
      return el("div", "ml-live-row", ...gauges, bars, cell);
    };
    this.list.fill(this.rows.length, build);
    const isPeak = (/** @type {number} */ p) => pressure.some(({ values }, n) => values[p] === highest[n]);
    this.stops = this.list.stopsAt(
      indexesWhere(this.rows, (p) => (state.search ? isHit(state, "after", p) : notes.has(p) || isPeak(p))),
    );
    this.reveal();
  }

  reveal() {
    const index = this.rows.findIndex(selectionTest(this.state, "after"));
    if (index >= 0) this.list.reveal(index);
  }
}
