import { ASPECT, Pipeline } from "./history.js";

/** What the user is looking at. Every change goes through here, and then to the listeners and to Python. */
export class State {
  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    this.function = host.initial.function;
    this.step = host.initial.step;
    this.pane = host.initial.pane;
    /** @type {Pipeline | null} */
    this.loaded = null;
    this.error = "";
    /** @type {string | null} */
    this.register = null;
    /** @type {Trail | null} */
    this.trail = null;
    /** @type {Record<string, boolean>} */
    this.shows = { liveness: false, memory: false, debug: false, unchanged: false };
    this.search = "";
    /** @type {Map<string, Promise<any>>} */
    this.answers = new Map();
    /** @type {(what: "all" | "selection") => void} */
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

  /** @param {string} name @param {() => Partial<Shared>} wanted What to show once it has loaded. */
  async open(name, wanted = () => ({})) {
    Object.assign(this, { function: name, loaded: null, error: "", register: null, trail: null });
    this.changed("all");
    try {
      const data = await this.ask("history", name);
      if (this.function !== name) return;
      this.loaded = new Pipeline(data);
      const last = data.steps.length - 1;
      const { step = data.failure?.step ?? 0, selection = null } = wanted();
      this.step = Math.max(0, Math.min(step, last));
      if (this.ready) this.adopt(selection);
    } catch (error) {
      if (this.function === name) this.error = /** @type {Error} */ (error).message;
    }
    this.changed("all");
  }

  /** @param {Shared["selection"]} selection @param {Side} side */
  adopt(selection, side = "after") {
    this.register = typeof selection === "string" ? selection : null;
    this.trail = typeof selection === "number" ? this.pipeline.trail(this.step, side, selection) : null;
  }

  /** The selected instruction's position in this step, or -1. @param {Side} side */
  selected(side = "after") {
    return this.trail?.positions[this.step + (side === "after" ? 1 : 0)] ?? -1;
  }

  /** @param {"all" | "selection"} what */
  commit(what) {
    this.changed(what);
    const selection = this.register ?? (this.selected() >= 0 ? this.selected() : null);
    this.host.publish({ step: this.step, pane: this.pane, selection });
  }

  /** @param {Shared["selection"]} selection @param {Side} side */
  select(selection, side = "after") {
    this.adopt(selection, side);
    this.commit("selection");
  }

  /** @param {number} step */
  go(step, pane = this.pane) {
    Object.assign(this, { step, pane });
    this.commit("all");
  }

  /** @param {string} name */
  toggle(name) {
    this.shows[name] = !this.shows[name];
    this.changed("all");
  }

  /** The steps in the pass list: those that match the search, else those that changed something. */
  listed() {
    const { pipeline } = this;
    const text = this.search.toLowerCase();
    const words = text
      ? pipeline.words((w) => (/^[%$]/.test(text) ? w === this.search : w.toLowerCase().includes(text)))
      : null;
    return pipeline.steps.flatMap((step, n) => {
      const stopped = n === pipeline.data.failure?.step;
      const fits = words
        ? `${step.name} ${step.title}`.toLowerCase().includes(text) ||
          (words.size && pipeline.touches(n, words, this.visible))
        : step.changed || step.python || !step.shown || stopped || this.shows.unchanged;
      return fits ? [n] : [];
    });
  }

  /** The steps that touched the selection, and how. @returns {[number, string][]} */
  timeline() {
    const { pipeline, trail, register } = this;
    const words = pipeline.words((word) => word === register);
    /** @param {number} n @param {Side} side */
    const present = (n, side) =>
      pipeline.snapshot(n, side).lines.some((l) => pipeline.data.lines[l].some((w) => words.has(w)));
    return pipeline.steps.flatMap((_, n) => {
      let event = trail ? pipeline.event(trail, n, this.visible) : "";
      if (register && pipeline.touches(n, words, this.visible)) {
        event = !present(n, "before") ? "appears" : !present(n, "after") ? "disappears" : "touched";
      }
      return event ? [/** @type {[number, string]} */ ([n, event])] : [];
    });
  }

  /** Move to the nearest of `steps` in a direction. @param {number[]} steps @param {number} direction */
  advance(steps, direction) {
    const next = direction > 0 ? steps.find((n) => n > this.step) : steps.findLast((n) => n < this.step);
    if (next !== undefined) this.go(next);
  }
}
