import { ASPECT, Pipeline } from "./history.js";
import { Value } from "./value.js";

/** @type {(keyof Extras)[]} */
const EXTRAS = ["ir_steps", "remarks", "selection"];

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
    this.pane = host.initial.pane;
    /** @type {Pipeline | null} */
    this.loaded = null;
    this.error = "";
    /** @type {Partial<Shared>} What to show once the function has loaded. */
    this.wanted = {};
    /** @type {Picked | null} */
    this.picked = null;
    /** @type {Value | null} */
    this.value = null;
    /** @type {Trail | null} */
    this.trail = null;
    /** @type {Record<string, boolean>} */
    this.shows = { liveness: false, memory: false, debug: false, unchanged: false, folded: false, heat: false };
    Object.assign(this.shows, { early: true, said: true });
    /** @type {Extras} The answers that cost another compile, once they are asked for. */
    this.extras = {};
    /** @type {number | null} The IR pass on screen, which hides `step`. */
    this.early = null;
    this.search = "";
    /** @type {Set<number>} The words that fit the search. */
    this.hits = new Set();
    /** @type {Map<string, Promise<any>>} */
    this.answers = new Map();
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

  /** The aspects of a difference that count, given the toggles. */
  get visible() {
    const { liveness, memory, debug } = this.shows;
    return (
      ASPECT.code | ASPECT.moved | (+liveness * ASPECT.liveness) | (+memory * ASPECT.memory) | (+debug * ASPECT.debug)
    );
  }

  /** @param {Query} query @returns {Promise<any>} */
  ask(...query) {
    const key = JSON.stringify(query);
    const held = this.host.held[key];
    const answer =
      this.answers.get(key) ??
      (held ? Promise.resolve(Uint8Array.from(atob(held), (c) => c.charCodeAt(0))) : this.host.fetch(query)).then(
        async (bytes) => {
          const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
          const result = await new Response(stream).json();
          if (result.error) throw new Error(result.error);
          return result;
        },
      );
    this.answers.set(key, answer);
    answer.catch(() => this.answers.delete(key));
    return answer;
  }

  /** Ask for one of the `extras`, once. It is empty until the answer comes. @param {keyof Extras} kind */
  async need(kind, isDrawn = true) {
    const { extras } = this;
    const isNew = !extras[kind];
    extras[kind] ??= {};
    const redraw = () => isNew && isDrawn && this.changed(kind === "selection" ? "selection" : "all");
    const answer = this.ask(kind, this.function).catch((error) => ({ error: error.message }));
    if (kind !== "selection") redraw();
    extras[kind] = await answer;
    if (extras === this.extras) redraw();
  }

  get irSteps() {
    return this.extras.ir_steps?.steps ?? [];
  }

  get earlyStep() {
    return this.early === null ? undefined : this.irSteps[this.early];
  }

  /** The line of IR that the selected instruction came from, if that is known. */
  get irLine() {
    return this.extras.selection?.lines?.[this.trail?.positions[1] ?? -1];
  }

  /** Show what Python, a link or the function picker asks for. @param {Partial<Shared>} wanted */
  async obey(wanted) {
    const name = wanted.function ?? this.function;
    this.pane = wanted.pane ?? this.pane;
    this.wanted = name === this.function ? { ...this.wanted, ...wanted } : wanted;
    if (name !== this.function || !this.loaded) await this.load(name);
    if (name !== this.function) return;
    if (this.ready) {
      const { step = this.step, selection, picked } = this.wanted;
      const { steps } = this.pipeline;
      const isNamed = (/** @type {PassData} */ each) => `${[each.name, each.run]}` === `${step}`;
      const index = typeof step === "number" ? step : steps.findIndex(isNamed);
      this.step = Math.max(0, Math.min(index, steps.length - 1));
      const early = index < 0 ? this.irSteps.findIndex(isNamed) : -1;
      if ("step" in this.wanted || "pane" in this.wanted) this.early = early < 0 ? null : early;
      if (selection !== undefined) this.adopt(...(picked ?? [selection, this.point()]));
      this.wanted = {};
    }
    this.commit("all");
    this.fillIn();
  }

  /** @param {string} name */
  async load(name) {
    Object.assign(this, { function: name, loaded: null, error: "", picked: null, value: null, trail: null });
    Object.assign(this, { extras: {}, early: null });
    this.changed("all");
    try {
      const free = EXTRAS.filter((kind) => JSON.stringify([kind, name]) in this.host.held);
      const [data] = await Promise.all([this.ask("history", name), ...free.map((kind) => this.need(kind, false))]);
      if (this.function !== name || this.loaded) return;
      this.loaded = new Pipeline(data);
      this.step = data.failure?.step ?? 0;
      this.find(this.search);
    } catch (error) {
      if (this.function === name) this.error = /** @type {Error} */ (error).message;
    }
  }

  /** Wait for a step's code. @param {number} step */
  async fetchStep(step) {
    const { pipeline } = this;
    const { before, after } = pipeline.steps[step];
    const query = ["step", this.function, step, ...[before, after].filter((id) => id in pipeline.data.snapshots)];
    pipeline.add(await this.ask(...query));
    this.answers.delete(JSON.stringify(query));
    if (pipeline !== this.loaded) return;
    this.hits = pipeline.words((word) => this.fits(word));
    if (!this.picked || !(pipeline.isWhole || step === this.step)) return;
    this.adopt(...this.picked);
    this.host.publish(this.shared);
  }

  /**
   * Fill in a large function step by step, so that other requests get their turn: the counts for the list of passes,
   * and the code only while a search or a selection needs it.
   */
  async fillIn() {
    const { loaded: pipeline, function: name } = this;
    if (!pipeline || pipeline.isWhole || pipeline === this.filling) return;
    this.filling = pipeline;
    const next = () => pipeline.steps.findIndex((step, n) => (this.isScanning ? !pipeline.has(n) : !step.tally));
    try {
      while (pipeline === this.loaded && next() >= 0) {
        if (this.isScanning) await this.fetchStep(next());
        else pipeline.learn(next(), await this.ask("summary", name, next()));
        if (pipeline === this.loaded) this.changed(pipeline.isWhole ? "all" : "list");
      }
    } catch {
      // It was stopped, or the kernel is gone. The next search or selection starts it again.
    }
    if (this.filling === pipeline) this.filling = null;
    if (pipeline === this.loaded) this.changed("list");
  }

  /** Whether a search or a selection is waiting for the other passes. */
  get isScanning() {
    return Boolean(this.search || this.picked) && this.ready && !this.pipeline.isWhole;
  }

  /** The state on one side of this step. @param {Side} side */
  point(side = "after") {
    return this.step + (side === "after" ? 1 : 0);
  }

  /** @param {Shared["selection"]} selection @param {number} wanted A point. */
  adopt(selection, wanted) {
    const { pipeline } = this;
    const point = Math.min(wanted, pipeline.steps.length);
    const isInstruction = typeof selection === "number" && selection in pipeline.at(point).lines;
    this.value = typeof selection === "string" ? new Value(pipeline, selection, point) : null;
    this.trail = isInstruction ? pipeline.trail(point, selection) : null;
    this.picked = selection !== null && (this.value || this.trail || !pipeline.isWhole) ? [selection, point] : null;
    if (this.isScanning) this.fillIn();
    else if (this.value?.isFollowed) this.follow(this.value, point);
  }

  /** Until Python has said where values move, or if it cannot, a vreg is followed by its name. @param {Value} value @param {number} point */
  async follow(value, point) {
    const answer = await this.ask("moves", this.function).catch(() => null);
    if (!answer || this.value !== value) return;
    this.value = new Value(this.pipeline, value.name, point, answer.moves);
    this.commit(this.value.nameAt(this.point()) === value.name ? "selection" : "all");
  }

  /** The selected instruction's position in this step, or -1. @param {Side} side */
  selected(side = "after") {
    return this.trail?.positions[this.point(side)] ?? -1;
  }

  /** @returns {Shared} */
  get shared() {
    const awaited = this.picked && !this.pipeline.has(this.step) ? this.picked[0] : null;
    const selection = this.value?.nameAt(this.point()) ?? (this.selected() >= 0 ? this.selected() : awaited);
    return { function: this.function, step: this.step, pane: this.pane, selection, picked: this.picked };
  }

  /** @param {"all" | "selection"} what */
  commit(what) {
    this.changed(what);
    if (this.loaded) this.host.publish(this.shared);
  }

  /** @param {Shared["selection"]} selection */
  select(selection, point = this.point()) {
    this.adopt(selection, point);
    this.commit("selection");
  }

  /** Whether a word fits the search. A register must be given whole. @param {string} word */
  fits(word) {
    const { search } = this;
    if (/^[%$]/.test(search)) return this.pipeline.overlap(word, search);
    return search !== "" && word.toLowerCase().includes(search.toLowerCase());
  }

  /** @param {string} text */
  find(text) {
    this.search = text;
    this.hits = this.ready ? this.pipeline.words((word) => this.fits(word)) : new Set();
    if (text) this.fillIn();
  }

  /** @param {number} step One below zero counts back through the IR passes. */
  go(step, pane = this.pane) {
    Object.assign(this, { step: Math.max(0, step), pane, early: step < 0 ? step + this.irSteps.length : null });
    this.commit("all");
  }

  /** The step on screen, as `go` takes it. */
  get place() {
    return this.early === null ? this.step : this.early - this.irSteps.length;
  }

  /** The IR passes in the pass list, as `go` takes them. */
  listedEarly() {
    const steps = this.shows.early ? this.irSteps : [];
    const text = this.search.toLowerCase();
    const fits = (/** @type {PassData} */ step) =>
      text
        ? `${step.name} ${step.title}`.toLowerCase().includes(text)
        : step.changed || step.messages || this.shows.unchanged;
    return steps.flatMap((step, n) => (fits(step) || n === this.early ? [n - steps.length] : []));
  }

  /** To the next or previous pass in the list. @param {number} direction */
  walk(direction) {
    this.advance([...this.listedEarly(), ...this.listed()], direction);
  }

  /** @param {string} name */
  toggle(name) {
    this.shows[name] = !this.shows[name];
    this.changed("all");
  }

  /** The steps in the pass list: those that match the search, else those that changed something. */
  listed() {
    const { pipeline, hits } = this;
    const text = this.search.toLowerCase();
    return pipeline.steps.flatMap((step, n) => {
      const stopped = n === pipeline.data.failure?.step;
      const fits = text
        ? `${step.name} ${step.title}`.toLowerCase().includes(text) ||
          (hits.size && pipeline.touches(n, hits, this.visible))
        : step.changed || step.messages || step.python || !step.shown || stopped || this.shows.unchanged;
      return fits ? [n] : [];
    });
  }

  /** The steps that touched the selection, and how. @returns {[number, string][]} */
  timeline() {
    const { pipeline, trail, value, visible } = this;
    const events = value?.events(visible) ?? pipeline.steps.map((_, n) => trail && pipeline.event(trail, n, visible));
    return events.flatMap((event, n) => (event ? [/** @type {[number, string]} */ ([n, event])] : []));
  }

  /** Move to the nearest of `steps` in a direction. @param {number[]} steps @param {number} direction */
  advance(steps, direction) {
    const next = nearest(steps, this.place, direction);
    if (next !== undefined) this.go(next);
  }
}
