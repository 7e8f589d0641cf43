import { AssemblyPane } from "./assembly.js";
import { CfgPane } from "./cfg.js";
import { paintSelection, textLine } from "./code.js";
import { DiffPane } from "./diff.js";
import { button, el, notice } from "./dom.js";
import { Inspector } from "./inspector.js";
import { RegistersPane } from "./registers.js";
import { Sidebar, stepLabel } from "./sidebar.js";
import { State } from "./state.js";
import { TablesPane } from "./tables.js";

const PANE_TITLES = { diff: "Diff", cfg: "CFG", tables: "Tables", registers: "Registers", assembly: "Assembly" };
const TOGGLES = [
  ["liveness", "Flags", "f", "kill and dead flags, renamable and ties"],
  ["memory", "Memory", "m", "memory operands"],
  ["debug", "Debug", "g", "debug information"],
];

export class Explorer {
  /** @param {Host} host */
  constructor(host) {
    const state = new State(host);
    this.state = state;
    this.catalog = { most: Infinity };
    /** @type {Record<string, Pane>} */
    this.panes = {
      diff: new DiffPane(state),
      cfg: new CfgPane(state, () => this.catalog.most),
      tables: new TablesPane(state),
      registers: new RegistersPane(state),
      assembly: new AssemblyPane(state),
    };
    this.sidebar = new Sidebar(state, () => this.focus());
    this.inspector = new Inspector(state, () => this.pane.reveal?.());
    this.header = el("header");
    this.stage = el("div", "ml-stage");
    this.help = el("dl", "ml-help");
    this.help.hidden = true;
    this.tabs = Object.entries(PANE_TITLES).map(([name, title], n) =>
      button(title, `${title} (${n + 1})`, () => state.go(state.step, name), "ml-tab"),
    );
    this.toggles = TOGGLES.map(([name, title, key, what]) =>
      button(title, `Show or hide ${what} (${key})`, () => state.toggle(name), "ml-toggle"),
    );
    const extras = [
      button("Expand", "Full screen (z)", () => this.fullScreen()),
      button("?", "Keys (?)", () => this.toggleHelp()),
    ];
    const toolbar = el("div", "ml-toolbar", ...this.tabs, el("span", "ml-space"), ...this.toggles, ...extras);
    const main = el("section", "ml-main", this.header, toolbar, this.stage, this.inspector.element, this.help);
    this.element = el("div", "ml ml-explorer", this.sidebar.element, main);
    this.element.tabIndex = 0;
    this.element.dataset.lmSuppressShortcuts = "true";
    this.keys = this.bindings();
    this.help.append(
      ...this.keys.flatMap(([, shown, what]) => (what ? [el("dt", "", shown), el("dd", "", what)] : [])),
    );
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.element.addEventListener("click", (event) => this.onClick(event));
    // A clicked button may be redrawn, and the keys would then go to the notebook.
    this.element.addEventListener(
      "click",
      (event) => event.detail && !(event.target instanceof HTMLInputElement) && this.focus(),
      true,
    );
    state.changed = (what) => this.draw(what);
    this.turn = 0;
  }

  /** @param {() => Partial<Shared>} wanted */
  async start(wanted) {
    const { state } = this;
    this.draw("all");
    const listing = await state.ask("functions");
    this.catalog = listing;
    this.sidebar.functions = listing.functions;
    await state.open(state.function, wanted);
  }

  get pane() {
    return this.panes[this.state.pane];
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.element.requestFullscreen();
  }

  toggleHelp() {
    this.help.hidden = !this.help.hidden;
  }

  /** @returns {[string[], string, string, (key: string) => void][]} Keys, how the help shows them, what they do. */
  bindings() {
    const { state } = this;
    const touching = () => state.timeline().map(([n]) => n);
    return [
      [["ArrowDown", "ArrowRight", "j"], "↓ → j", "Next pass", () => state.advance(state.listed(), 1)],
      [["ArrowUp", "ArrowLeft", "k"], "↑ ← k", "Previous pass", () => state.advance(state.listed(), -1)],
      [
        ["Home", "End"],
        "Home End",
        "First or last pass",
        (key) => state.go(state.listed().at(key === "End" ? -1 : 0) ?? 0),
      ],
      [
        ["]", "["],
        "] [",
        "Next or previous pass that touched the selection",
        (key) => state.advance(touching(), key === "]" ? 1 : -1),
      ],
      [["n", "p"], "n p", "Next or previous change in this pass", (key) => this.pane.jump?.(key === "n" ? 1 : -1)],
      [["1", "2", "3", "4", "5"], "1 to 5", "Choose a pane", (key) => this.tabs[Number(key) - 1].click()],
      [
        ["f", "m", "g"],
        "f m g",
        "Flags, memory operands, debug information",
        (key) => this.toggles["fmg".indexOf(key)].click(),
      ],
      [["u"], "u", "Unchanged passes", () => state.toggle("unchanged")],
      [["/"], "/", "Search by pass, opcode or register", () => this.sidebar.search.focus()],
      [["o"], "o", "Open another function", () => this.sidebar.picker.focus()],
      [[], "+ − 0", "Zoom or fit the CFG", () => {}],
      [["z"], "z", "Full screen", () => this.fullScreen()],
      [["Escape"], "Esc", "Clear the selection", () => (this.help.hidden ? state.select(null) : this.toggleHelp())],
      [["?"], "?", "", () => this.toggleHelp()],
    ];
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.target instanceof HTMLInputElement) {
      if (event.key === "Escape") this.focus();
      return event.stopPropagation();
    }
    if (event.metaKey || event.ctrlKey !== event.altKey || !this.state.ready) return;
    const binding = this.keys.find(([keys]) => keys.includes(event.key));
    binding?.[3](event.key);
    if (binding || this.pane.key?.(event.key)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    const hit = /** @type {HTMLElement | null} */ (
      /** @type {Element} */ (event.target).closest("[data-register], [data-position]")
    );
    if (!hit || getSelection()?.toString()) return;
    const { register, position, side } = hit.dataset;
    this.state.select(
      hit.classList.contains("ml-selected") ? null : (register ?? Number(position)),
      /** @type {Side} */ (side),
    );
  }

  drawHeader() {
    const { state } = this;
    const { failure, fallback, compile, caution } = state.loaded?.data ?? {};
    const step = state.loaded?.steps[state.step];
    const count = state.loaded?.steps.length ?? 0;
    const arrows = [-1, 1].map((way) =>
      button(way < 0 ? "‹" : "›", way < 0 ? "Previous pass (↑)" : "Next pass (↓)", () =>
        state.advance(state.listed(), way),
      ),
    );
    const origin = compile && Object.assign(el("div", "ml-origin", compile), { title: compile });
    const parts = [
      origin,
      caution && el("div", "ml-banner ml-warning", caution),
      step &&
        el(
          "div",
          "ml-title",
          ...arrows,
          el("h3", "", stepLabel(step)),
          el("span", "ml-status", step.title),
          el("span", "ml-place", `${state.step + 1} of ${count}`),
        ),
      step &&
        step.name !== "input" &&
        el("p", "", step.explanation && `${step.explanation} `, el("b", "ml-summary", `Here: ${step.summary}.`)),
      step?.note && el("div", "ml-banner ml-warning", step.note),
      fallback &&
        step?.phase === "Instruction selection" &&
        el("div", "ml-banner ml-warning", `GlobalISel fell back to SelectionDAG: ${fallback}`),
      failure &&
        state.step >= failure.step &&
        el("div", "ml-banner ml-error", el("b", "", `✕ ${failure.headline}`), el("pre", "", failure.message)),
    ];
    this.header.replaceChildren(...parts.flatMap((part) => (part ? [part] : [])));
  }

  /** @param {"all" | "selection"} what */
  async draw(what) {
    const { state, stage, pane } = this;
    this.inspector.draw();
    if (what === "selection") return paintSelection(state, stage);
    const turn = ++this.turn;
    this.sidebar.draw();
    this.drawHeader();
    Object.keys(PANE_TITLES).forEach((name, n) => {
      this.tabs[n].ariaPressed = String(name === state.pane);
    });
    TOGGLES.forEach(([name], n) => {
      this.toggles[n].ariaPressed = String(state.shows[name]);
    });
    const ir = !state.ready && state.loaded?.data.ir;
    if (ir) {
      const lines = ir.split("\n").map((line) => textLine(line, false));
      const code = el(
        "div",
        "ml-scroll ml-code",
        notice("No pass finished. This is the IR that the backend was given."),
      );
      for (const line of lines) code.append(line);
      return stage.replaceChildren(code);
    }
    try {
      if (!state.ready)
        throw new Error(state.error || (state.loaded ? "No pass finished." : `Waiting for ${state.function}…`));
      const arriving = pane.element.parentNode !== stage;
      if (arriving) stage.replaceChildren(pane.element);
      await pane.show();
      if (arriving) pane.reveal?.();
    } catch (error) {
      if (turn === this.turn) stage.replaceChildren(notice(/** @type {Error} */ (error).message));
    }
    // Says what is on screen, for whoever drives the explorer from outside.
    if (turn === this.turn) this.element.dataset.showing = state.ready ? `${state.pane} ${state.step}` : "";
  }
}
