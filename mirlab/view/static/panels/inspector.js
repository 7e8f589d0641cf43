import { codeSpans } from "../code.js";
import { button, el, indexesWhere, scrollWithin } from "../dom.js";
import { briefly } from "../model/value.js";
import { irLines } from "../panes/ir_column.js";
import { scanProgress, stepLabel } from "./sidebar.js";

/** How many lines of source are shown on either side of the selection's. */
const SOURCE_MARGIN = 2;

/** The selection's way through the pipeline, and the source it came from. It has its room before anything is selected, so that a click moves no code. */
export class Inspector {
  /** @param {State} state @param {() => void} reveal */
  constructor(state, reveal) {
    this.state = state;
    this.reveal = reveal;
    this.element = el("div", "ml-inspector");
    /** @type {[string, number] | null} The middle line of the source that was clicked, which then stays in place. */
    this.heldSource = null;
  }

  draw() {
    const { state, element } = this;
    const hasNoCode = !state.picked && !state.irStep && (state.pane === "tables" || !state.ready);
    element.hidden = !state.loaded || hasNoCode || state.part.length > 0;
    if (element.hidden) return;
    if (!state.picked) {
      const hint = el("div", "ml-hint", "Click an instruction or a register to follow it through the passes.");
      const first = state.irStep
        ? state.ir.sourceLines(state.place + 1).find(Boolean)
        : this.placeOf(state.snapshot().lines.keys());
      return element.replaceChildren(hint, ...(first ? [this.source(first, false)] : []));
    }
    const { pipeline, track } = state;
    const isCode = track || state.isPickedInIr;
    const events = el("div", isCode ? "ml-events" : "ml-events ml-chips");
    /** @type {[string, number] | null} */
    let place = state.value && this.placeOf(state.value.positions(state.point()));
    for (const [n, event] of state.ir.events(state.irTrack)) {
      const { before = -1, after = -1 } = state.irTrack.get(n) ?? {};
      const text = after < 0 ? state.ir.statements(n)[before] : state.ir.statements(n + 1)[after];
      const row = button("", state.passAt(n).title, () => state.go(n), "ml-event");
      const code = el("span", after < 0 ? "ml-code ml-erased" : "ml-code", text.trim());
      row.append(el("b", "", stepLabel(state.passAt(n))), el("em", "", event), code);
      if (n === state.place) row.setAttribute("aria-current", "step");
      events.append(row);
    }
    if (state.irLine) {
      const [text] = irLines(pipeline.data.ir ?? "", false).find(([, number]) => number === state.irLine) ?? [""];
      const row = button("", "The IR instruction that it came from", () => state.go(0, "diff"), "ml-ir-origin");
      row.append(el("b", "", "LLVM IR"), el("em", "", "from"), el("span", "ml-code", text.trim()));
      events.append(row);
    }
    const gap = state.onDemand.selection?.lines && (track ? state.irStep && !state.irLine : state.irLine);
    if (gap)
      events.append(
        el(
          "div",
          "ml-list-note",
          track ? "LLVM keeps no IR origin for this instruction." : "This became no instruction of its own.",
        ),
      );
    const { selector } = state.parts;
    if (selector !== undefined && (track?.positions[selector + 1] ?? -1) >= 0) {
      const row = button("", "Go to its block's DAG (d)", () => state.parts.enter(selector), "ml-dag-origin");
      row.append(el("b", "", "SelectionDAG"), el("em", "", "through"), el("u", "", "Show its nodes"));
      events.append(row);
    }
    for (const [n, event] of state.isScanning ? [] : state.timeline()) {
      const row = button("", pipeline.steps[n].title, () => state.go(n), "ml-event");
      row.append(el("b", "", stepLabel(pipeline.steps[n])), el("em", "", event));
      if (track) {
        const [from, to] = track.positions.subarray(n);
        const line = to < 0 ? pipeline.snapshot(n, "before").lines[from] : pipeline.snapshot(n).lines[to];
        const code = el("span", event === "erased" ? "ml-code ml-erased" : "ml-code", ...codeSpans(state, line));
        code.inert = true;
        row.append(code);
        if (n <= state.step || !place) place = pipeline.data.places[line] ?? place;
      }
      if (n === state.place) row.setAttribute("aria-current", "step");
      events.append(row);
    }
    place = state.irStep ? (this.irPlace() ?? place) : (place ?? this.irPlace());
    const title = el(
      "b",
      "ml-value-path",
      ...(state.isScanning ? [scanProgress(state)] : isCode ? ["This instruction, pass by pass"] : this.valuePath()),
    );
    const bar = el(
      "div",
      "ml-bar",
      title,
      el("span", "ml-status", "[ and ] step through them"),
      button("✕", "Clear the selection (Esc)", () => state.select(null)),
    );
    element.replaceChildren(el("div", "ml-timeline", bar, events), ...(place ? [this.source(place)] : []));
    const current = events.querySelector("[aria-current]");
    if (current) scrollWithin(events, current);
  }

  /** The selected statement's source line, at this pass or else the nearest that has one. */
  irPlace() {
    const { state } = this;
    const distance = (/** @type {number} */ point) => Math.abs(point - state.place - 1);
    const points = [...state.ir.places, 0].sort((a, b) => distance(a) - distance(b));
    return points.map((point) => state.ir.sourceLines(point)[state.positionAt(point)]).find(Boolean) ?? null;
  }

  /** The source of the first of some instructions that has one. @param {Iterable<number>} positions */
  placeOf(positions) {
    const { lines } = this.state.snapshot();
    const { places } = this.state.pipeline.data;
    for (const position of positions) if (places[lines[position]]?.[1]) return places[lines[position]];
    return null;
  }

  /** Such as %3 → %19 → $w8. Each name leads to the pass that gave it. */
  valuePath() {
    const { state } = this;
    const { value, pipeline } = state;
    if (!value?.isFollowed) return [`Passes that touched ${value?.name}`];
    if (!value.hasMoves) return [`Passes that touched ${value.name} under that name`];
    const stages = value.stages();
    const current = stages.findLast(([point]) => point <= state.point());
    const parts = stages.flatMap((stage, n) => {
      const step = Math.max(0, stage[0] - 1);
      const name = button(briefly(stage[1]), `From ${stepLabel(pipeline.steps[step])}`, () => state.go(step));
      name.classList.toggle("ml-current", stage === current);
      return n ? [" → ", name] : [name];
    });
    const end = value.holders.findLastIndex((each) => each.length);
    const lost = pipeline.steps[end] && el("em", "", ` ends at ${stepLabel(pipeline.steps[end])}`);
    return lost ? [...parts, lost] : parts;
  }

  /** Each line leads to the next instruction that came from it. @param {[string, number]} place */
  source([file, number], isSelected = true) {
    const { state } = this;
    const { data } = state.pipeline;
    const panel = el(
      "div",
      "ml-source ml-code",
      el("div", "ml-status", file === "<stdin>" ? `Line ${number}` : `${file.split("/").pop()}:${number}`),
    );
    panel.title = file;
    const point = state.place + 1;
    const places = state.irStep ? state.ir.sourceLines(point) : state.snapshot().lines.map((line) => data.places[line]);
    const [heldFile, held = 0] = this.heldSource ?? [];
    const middle = heldFile === file && Math.abs(held - number) <= SOURCE_MARGIN ? held : number;
    if (middle !== held) this.heldSource = null;
    for (let n = middle - SOURCE_MARGIN; n <= middle + SOURCE_MARGIN; n++) {
      const text = data.sources[file]?.[n] ?? state.ir.sources[file]?.[n];
      if (text === undefined) continue;
      const positions = indexesWhere(places, (each) => each?.[0] === file && each[1] === n);
      const follow = () => {
        this.heldSource = [file, middle];
        state.select(positions.find((p) => p > state.positionAt(point)) ?? positions[0], point);
        this.reveal();
      };
      const row = button(
        `${String(n).padStart(4)}  ${text}`,
        `${positions.length} instructions come from this line`,
        follow,
        isSelected && n === number ? "ml-current" : "",
      );
      row.disabled = !positions.length;
      panel.append(row);
    }
    return panel;
  }
}
