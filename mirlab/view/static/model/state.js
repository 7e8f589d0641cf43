import { Answers, fillIn } from "./fetching.js";
import { ASPECT, Pipeline } from "./history.js";
import { IrPasses } from "./ir_passes.js";
import { isListed } from "./listing.js";
import { askOrigins, joinTracks } from "./origins.js";
import { keyOf, Parts } from "./parts.js";
import { NOTHING_SAID } from "./reasons.js";
import { matchesSearch } from "./search.js";
import { pick } from "./selection.js";
import { needsIrPasses, readView, SETTINGS, SWITCHES, writeView } from "./view.js";

/** @type {(keyof OnDemand)[]} */
const ON_DEMAND = ["ir_steps", "remarks", "selection", "why"];
/** @type {Record<string, Redraw>} Those whose arrival leaves the pane as it is. */
const REDRAWS = { selection: "selection", why: "list" };

/** The first of some rising numbers that lies beyond `from`. @param {number[]} stops @param {number} from @param {number} direction */
export function nearest(stops, from, direction) {
  return direction > 0 ? stops.find((n) => n > from) : stops.findLast((n) => n < from);
}

/** What the user is looking at. Every change goes through here, and then to the listeners and to Python. */
export class State {
  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    this.function = host.initial.function;
    this.step = 0;
    /** @type {PartPath} The part of the step on screen. Empty for the whole step. */
    this.part = [];
    this.parts = new Parts(this);
    /** @type {string | null} The selected node, in the block that `part` is in. */
    this.node = null;
    this.pane = "diff";
    /** @type {Pipeline | null} */
    this.loaded = null;
    this.error = "";
    /** @type {Partial<View> | null} What to show once the function has loaded. */
    this.wanted = null;
    /** What a link named that is not there. It is said until the user moves on. */
    this.lacking = "";
    /** @type {Picked | null} */
    this.picked = null;
    /** @type {Value | null} */
    this.value = null;
    /** @type {Track | null} */
    this.track = null;
    /** @type {Record<string, boolean>} */
    this.shows = { ...SWITCHES };
    this.settings = { ...SETTINGS };
    /** @type {OnDemand} Those that have been asked for. */
    this.onDemand = {};
    /** @type {number | null} The IR pass on screen, which hides `step`. */
    this.irIndex = null;
    this.ir = new IrPasses();
    /** @type {Map<number, IrRow>} The selected statement, or the one that the selected instruction came from. */
    this.irTrack = new Map();
    this.search = "";
    /** @type {Set<number>} The words that fit the search. */
    this.hits = new Set();
    this.answers = new Answers(host);
    /** @type {Pipeline | null} The one that `fillIn` is at work on. */
    this.filling = null;
    /** @type {(what: Redraw) => void} */
    this.changed = () => {};
  }

  get pipeline() {
    if (!this.loaded) throw new Error("no function is loaded");
    return this.loaded;
  }

  get ready() {
    return Boolean(this.loaded?.steps.length);
  }

  /** The function on one side of this step. @param {Side} side */
  snapshot(side = "after") {
    return this.pipeline.snapshot(this.step, side);
  }

  /** Whether no machine code came before this step. */
  get isFirstMir() {
    return this.snapshot("before").blocks.length === 0;
  }

  /** The IR pass or machine pass on screen. */
  get pass() {
    return this.loaded ? this.passAt(this.place) : undefined;
  }

  /** If no machine pass finished, place 0 is the one that failed. @param {number} place @returns {PassData} */
  passAt(place) {
    return place < 0 ? this.ir.step(place) : (this.pipeline.steps[place] ?? this.pipeline.data.unfinished);
  }

  /** @param {string} token */
  showsToken(token) {
    return { l: this.shows.liveness, m: this.shows.memory, d: this.shows.debug }[token[0]] ?? true;
  }

  /** @param {Side} side @param {number} position */
  showsInstruction(side, position) {
    return this.shows.debug || !this.pipeline.isDebug(this.snapshot(side).lines[position]);
  }

  /** The positions of the instructions to draw in a block, after this step. @param {number} index */
  shownPositions(index) {
    const { blocks, starts } = this.snapshot();
    return blocks[index].lines.map((_, k) => starts[index] + k).filter((p) => this.showsInstruction("after", p));
  }

  /** The aspects of a difference that count, given the toggles. */
  get visible() {
    const aspects = Object.entries(ASPECT).filter(([name]) => this.shows[name] ?? true);
    return aspects.reduce((all, [, bit]) => all | bit, 0);
  }

  /** @param {Query} query @returns {Promise<any>} */
  ask(...query) {
    return this.answers.get(query);
  }

  /** Ask about the function as this step left it. @param {string} kind */
  askAboutSnapshot(kind) {
    return this.ask(kind, this.function, this.pipeline.steps[this.step].after);
  }

  /** Ask for one of the `onDemand` answers, once. It is empty until the answer comes. @param {keyof OnDemand} kind */
  async askOnDemand(kind, isDrawn = true) {
    const { onDemand } = this;
    const isNew = !onDemand[kind];
    onDemand[kind] ??= {};
    const redraw = () => isNew && isDrawn && this.changed(REDRAWS[kind] ?? "all");
    const answer = this.ask(kind, this.function).catch((error) => ({ error: error.message }));
    if (kind !== "selection") redraw();
    onDemand[kind] = await answer;
    if (onDemand !== this.onDemand) return;
    if (kind === "ir_steps" && !this.irSteps.length) this.ir = new IrPasses(onDemand.ir_steps);
    if (kind === "ir_steps" || kind === "selection") joinTracks(this);
    redraw();
    if (isNew) this.publish();
  }

  /** Whether there may be IR passes that have not arrived. */
  get lacksIrPasses() {
    return Boolean(this.loaded && (this.loaded.data.ir || !this.ready) && !this.onDemand.ir_steps?.steps);
  }

  /** The reasons of the pass on screen. Those of the others follow, for the list of passes. @returns {Promise<Reasons>} */
  async askWhy() {
    const { onDemand, place } = this;
    const { steps, note } = onDemand.why ?? {};
    if (steps) return steps[place] ?? (note ? { ...NOTHING_SAID, isKnown: false, note } : NOTHING_SAID);
    if (JSON.stringify(["why", this.function]) in this.host.held) throw new Error(onDemand.why?.error);
    const reasons = await this.ask("why", this.function, place);
    // In a large function that would hold up the next step.
    if (onDemand === this.onDemand && this.pipeline.isComplete) this.askWhyOfAll();
    return reasons;
  }

  askWhyOfAll() {
    if (this.onDemand.why?.error) delete this.onDemand.why;
    this.askOnDemand("why");
  }

  /** Those that LLVM gave a reason for, as far as they have arrived. @param {number} place */
  decisionsAt(place) {
    const all = this.onDemand.why?.steps?.[place]?.decisions ?? [];
    return all.filter((each) => each.decision && (each.evidence !== "unexplained" || "position" in each));
  }

  get irSteps() {
    return this.ir.steps;
  }

  get irStep() {
    return this.irIndex === null ? undefined : this.irSteps[this.irIndex];
  }

  /** The line of IR that the selected instruction came from, if that is known. */
  get irLine() {
    if (this.isPickedInIr) return this.ir.lines[this.positionAt(0)] || undefined;
    return this.onDemand.selection?.lines?.[this.track?.positions[1] ?? -1];
  }

  get isPickedInIr() {
    return typeof this.picked?.[0] === "number" && this.picked[1] <= 0 && this.irSteps.length > 0;
  }

  /** Where the selected statement or instruction is at a point, or -1. @param {number} point */
  positionAt(point) {
    if (point > 0 || !this.irSteps.length) return this.track?.positions[point] ?? -1;
    return this.irTrack.get(point)?.before ?? this.irTrack.get(point - 1)?.after ?? -1;
  }

  /** The `onDemand` answers that the user has asked for, and that did not come with the page. */
  get asked() {
    const isFree = (/** @type {string} */ kind) => JSON.stringify([kind, this.function]) in this.host.held;
    return ON_DEMAND.filter((kind) => this.onDemand[kind] && !this.onDemand[kind].error && !isFree(kind));
  }

  /** Show what Python, a link or the function picker asks for. @param {Partial<View>} view */
  async navigate(view, lacking = "") {
    const name = view.function ?? this.function;
    const wanted = name === this.function ? { ...this.wanted, ...view } : view;
    Object.assign(this, { wanted, pane: view.pane ?? this.pane, lacking });
    if (name !== this.function || !this.loaded) await this.load(name);
    const { asked = [] } = wanted;
    if (wanted === this.wanted && this.lacksIrPasses && needsIrPasses(this, wanted)) await this.askOnDemand("ir_steps");
    if (wanted !== this.wanted) return;
    if (this.loaded) {
      this.settings.scroll = "";
      this.lacking = writeView(this, { ...wanted, asked: ON_DEMAND.filter((kind) => asked.includes(kind)) }) || lacking;
      this.wanted = null;
    }
    this.changed("all");
    this.publish();
    fillIn(this);
  }

  /** @param {string} name */
  async load(name) {
    Object.assign(this, { function: name, loaded: null, error: "", picked: null, value: null, track: null });
    Object.assign(this, { onDemand: {}, irIndex: null, part: [], parts: new Parts(this), node: null });
    Object.assign(this, { ir: new IrPasses(), irTrack: new Map() });
    this.changed("all");
    try {
      const free = ON_DEMAND.filter((kind) => JSON.stringify([kind, name]) in this.host.held);
      const [data] = await Promise.all([
        this.ask("history", name),
        ...free.map((kind) => this.askOnDemand(kind, false)),
      ]);
      if (this.function !== name || this.loaded) return;
      this.loaded = new Pipeline(data);
      this.step = data.failure?.step ?? 0;
      this.find(this.search);
    } catch (error) {
      if (this.function === name) this.error = /** @type {Error} */ (error).message;
    }
  }

  /** Whether a search or a selection is waiting for the other passes. */
  get isScanning() {
    return Boolean(this.search || (this.picked && !this.node)) && this.ready && !this.pipeline.isComplete;
  }

  /** The state on one side of this step. @param {Side} side */
  point(side = "after") {
    return this.step + (side === "after" ? 1 : 0);
  }

  /** Without drawing it. @param {Shared["selection"]} selection @param {number} point */
  setSelection(selection, point) {
    pick(this, selection, point);
  }

  /** Whether the selection was made in this step. Drawing the pane anew would then move what was clicked. */
  get isWherePicked() {
    return this.picked !== null && [this.point("before"), this.point()].includes(this.picked[1]);
  }

  /** The selected instruction's position in this step, or -1. @param {Side} side */
  selected(side = "after") {
    return this.track?.positions[this.point(side)] ?? -1;
  }

  /** What Python's attributes other than `view` read. @returns {Shared} */
  get shared() {
    const isAwaited = this.node || (this.ready && !this.irStep && !this.isPickedInIr && !this.pipeline.has(this.step));
    const position = this.positionAt(this.place + 1);
    const selection =
      this.value?.nameAt(this.point()) ?? (position >= 0 ? position : isAwaited ? (this.picked?.[0] ?? null) : null);
    const { part, pane, irStep } = this;
    /** @type {Shared["step"]} */
    const step = irStep ? [irStep.name, irStep.run] : this.step;
    return { function: this.function, step, part, pane, selection };
  }

  /** @param {"all" | "selection"} what */
  commit(what) {
    this.lacking = "";
    if (what === "all") this.settings.scroll = "";
    this.changed(what);
    this.publish();
  }

  /** A link to something that is not there stays in the address, so that it can be corrected. */
  publish() {
    if (this.loaded && !this.wanted && !this.lacking) this.host.publish(readView(this));
    askOrigins(this);
  }

  /** @param {Partial<Settings>} settings */
  set(settings) {
    Object.assign(this.settings, settings);
    this.commit("all");
  }

  /** @param {Shared["selection"]} selection */
  select(selection, point = this.point()) {
    this.setSelection(selection, point);
    this.commit("selection");
  }

  /** @param {string} text */
  find(text) {
    this.search = text;
    this.hits = this.ready ? this.pipeline.words((word) => matchesSearch(this, word)) : new Set();
    if (text) fillIn(this);
    // What no machine pass has may be in the IR.
    if (text && this.lacksIrPasses && this.pipeline.isComplete && !this.listed().length) this.askOnDemand("ir_steps");
  }

  /** @param {number} step One below zero counts back through the IR passes. */
  go(step, pane = this.pane) {
    this.pane = pane;
    this.goTo([step]);
  }

  /** @param {Position} position */
  goTo(position) {
    this.moveTo(position);
    this.commit("all");
  }

  /** Outside its block, a selected node gives way to the instruction that it became. @param {Position} position */
  moveTo([place, ...part]) {
    const leavesNode = this.node && keyOf([place, part[0]]) !== keyOf([this.place, this.part[0]]);
    if (leavesNode) this.setSelection(this.parts.emitted(this.node)?.[0] ?? null, this.point());
    Object.assign(this, { step: Math.max(0, place), irIndex: place < 0 ? place + this.irSteps.length : null });
    this.part = place in this.parts.unfolding ? part : [];
    this.parts.unfoldAbove(this.position);
  }

  /** @returns {Position} */
  get position() {
    return [this.place, ...this.part];
  }

  /** The step on screen, as `go` takes it. */
  get place() {
    return this.irIndex === null ? this.step : this.irIndex - this.irSteps.length;
  }

  /** The IR passes in the pass list, as `go` takes them. */
  listedIrPasses() {
    const isOpen = this.shows.irPasses || this.search;
    return this.ir.places.filter((place) => place === this.place || (isOpen && isListed(this, place)));
  }

  /** The IR passes and machine passes in the list. */
  listedPlaces() {
    return [...this.listedIrPasses(), ...(this.ready ? this.listed() : [0])];
  }

  /** To the next or previous row of the list that passes a test. @param {number} direction @param {(position: Position) => boolean} test */
  walk(direction, test = () => true) {
    const places = [...new Set([...this.listedPlaces(), this.place])].sort((a, b) => a - b);
    /** @type {Position[]} */
    const rows = places.flatMap((place) => [[place], ...this.parts.listed(place)]);
    if (direction < 0) rows.reverse();
    const next = rows.slice(rows.map(keyOf).indexOf(keyOf(this.position)) + 1).find(test);
    if (next) this.goTo(next);
    return Boolean(next);
  }

  /** @param {string} name */
  toggle(name) {
    this.shows[name] = !this.shows[name];
    this.commit("all");
  }

  /** The steps in the pass list: those that match the search, else those that changed something. */
  listed() {
    return [...this.pipeline.steps.keys()].filter((n) => isListed(this, n));
  }

  /** The steps that touched the selection, and how. @returns {[number, string][]} */
  timeline() {
    const { pipeline, track, value, visible } = this;
    const events = value?.events(visible) ?? pipeline.steps.map((_, n) => track && pipeline.event(track, n, visible));
    return events.flatMap((event, n) => (event ? [/** @type {[number, string]} */ ([n, event])] : []));
  }

  /** To the next or previous part or pass that touched the selection. @param {number} direction */
  followSelection(direction) {
    if (this.part.length && this.walk(direction, this.parts.touchTest())) return;
    const steps = [...this.ir.events(this.irTrack), ...this.timeline()].map(([n]) => n);
    const next = nearest(steps, this.place, direction);
    if (next !== undefined) this.go(next);
  }
}
