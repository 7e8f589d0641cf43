import { paintSelection, pointOf, textLine } from "./code.js";
import { button, el, holdStill, notice } from "./dom.js";
import { keyBindings } from "./keys.js";
import { fetchStep } from "./model/fetching.js";
import { namedRuns } from "./model/listing.js";
import { keyOf } from "./model/parts.js";
import { nearest, State } from "./model/state.js";
import { DEFAULT_VIEW } from "./model/view.js";
import { headerParts } from "./panels/header.js";
import { Inspector } from "./panels/inspector.js";
import { InstructionCard } from "./panels/instruction_card.js";
import { RemarksPanel } from "./panels/remarks.js";
import { Sidebar, scanProgress } from "./panels/sidebar.js";
import { IrPassPane } from "./panes/ir_passes.js";
import { PartPane } from "./panes/part.js";
import { readScroll, writeScroll } from "./scroll.js";

const TOGGLES = [
  ["liveness", "Flags", "f", "kill and dead flags, renamable and ties"],
  ["memory", "Memory", "m", "memory operands"],
  ["debug", "Debug", "g", "debug information"],
];
/** The panes that can show an IR pass. */
const IR_PANES = ["diff", "why"];
/** The keys that work with no function on screen, as after Stop. */
const KEYS_WITHOUT_FUNCTION = ["o", "z", "?"];

export class Explorer {
  /** @param {Host} host */
  constructor(host) {
    const state = new State(host);
    this.state = state;
    this.panes = Object.fromEntries(PANES.map(([name, , PaneClass]) => [name, new PaneClass(state)]));
    this.irPassPane = new IrPassPane(state);
    this.partPane = new PartPane(state);
    this.remarks = new RemarksPanel(state);
    this.sidebar = new Sidebar(
      state,
      () => this.focus(),
      (text) => this.find(text),
    );
    this.inspector = new Inspector(state, () => this.pane.reveal?.());
    this.header = el("header");
    this.stage = el("div", "ml-stage");
    this.card = new InstructionCard(state, this.stage);
    this.kernelError = el("div", "ml-error ml-kernel-error");
    this.lacking = el("div", "ml-warning ml-lacking");
    this.lacking.role = "alert";
    this.busy = el("div", "ml-busy");
    this.help = el("dl", "ml-help");
    this.help.hidden = true;
    this.tabs = PANES.map(([name, title], n) =>
      button(
        title,
        `${title} (${n + 1})`,
        () => {
          state.pane = name;
          state.goTo(name === "diff" ? state.position : [IR_PANES.includes(name) ? state.place : state.step]);
        },
        "ml-tab",
      ),
    );
    this.toggles = TOGGLES.map(([name, title, key, what]) =>
      button(title, `Show or hide ${what} (${key})`, () => state.toggle(name), "ml-toggle"),
    );
    const buttons = [
      button("Expand", "Full screen (z)", () => this.fullScreen(), "ml-expand"),
      button("?", "Keys (?)", () => this.toggleHelp()),
    ];
    const toolbar = el("div", "ml-toolbar", ...this.tabs, el("span", "ml-space"), ...this.toggles, ...buttons);
    const main = el("section", "ml-main", this.kernelError, this.header, toolbar, this.stage, this.remarks.element);
    main.prepend(this.lacking);
    main.append(this.inspector.element, this.card.element, this.busy, this.help);
    this.element = el("div", "ml ml-explorer mathjax_ignore", this.sidebar.element, main);
    this.element.tabIndex = 0;
    this.keys = keyBindings(this);
    this.help.append(
      ...this.keys.flatMap(([, shown, what]) => (what ? [el("dt", "", shown), el("dd", "", what)] : [])),
    );
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.element.addEventListener("click", (event) => this.onClick(event));
    // A clicked button may be redrawn, and the keys would then go to the notebook.
    this.element.addEventListener(
      "click",
      (event) => event.detail && !(/** @type {Element} */ (event.target).closest("input, select")) && this.focus(),
      true,
    );
    this.element.addEventListener("click", ({ target }) => holdStill(/** @type {Element} */ (target)), true);
    this.stage.addEventListener("scroll", () => this.noteScroll(), true);
    state.changed = (what) => {
      const focused = document.activeElement;
      const isOurs = this.element.contains(focused);
      const drawing = this.draw(what);
      if (focused && isOurs) {
        this.keepFocus(focused);
        drawing.then(() => this.keepFocus(focused));
      }
      if (what !== "list" && what !== "fold") this.drawing = drawing;
    };
    this.drawing = Promise.resolve();
    this.turn = 0;
    this.scrollTimer = 0;
  }

  async start() {
    const { state } = this;
    const { initial } = state.host;
    state.wanted = initial;
    this.draw("all");
    const listing = await state.ask("functions");
    this.sidebar.functions = listing.functions;
    await this.navigate(state.wanted === initial ? initial : {});
  }

  /** Show a view, or change some fields of the one on screen. @param {Partial<View>} view */
  async navigate(view) {
    const { state } = this;
    const { functions } = this.sidebar;
    if (view.function && functions.length && !functions.some(([symbol]) => symbol === view.function))
      return this.refuse(`There is no function ${view.function} here.`);
    if (view.pane && !Object.hasOwn(this.panes, view.pane)) return this.refuse(`There is no pane ${view.pane}.`);
    holdStill(null);
    if (view.search !== undefined) this.sidebar.search.value = view.search;
    await state.navigate(view);
    await this.drawn();
    if (view.selection !== undefined && state.ready) await this.pane.reveal?.();
    if (view.scroll) writeScroll(this.stage, view.scroll);
  }

  /** Say what a link got wrong, above the start of the function that was open or else the first. @param {string} lacking */
  async refuse(lacking) {
    const { state, sidebar } = this;
    sidebar.search.value = "";
    await state.navigate(
      { ...DEFAULT_VIEW, function: state.loaded ? state.function : sidebar.functions[0][0] },
      lacking,
    );
  }

  /** An answer that arrives meanwhile starts another drawing. */
  async drawn() {
    for (let last; last !== this.drawing; await last) last = this.drawing;
  }

  /** Put the scroll position into the view, once it has come to rest. */
  noteScroll() {
    clearTimeout(this.scrollTimer);
    this.scrollTimer = setTimeout(() => {
      const { state } = this;
      const scroll = readScroll(this.stage);
      if (!this.stage.clientHeight || scroll === state.settings.scroll) return;
      state.settings.scroll = scroll;
      state.publish();
    }, 150);
  }

  /** When a redraw takes away the button that had the focus, its successor gets it. @param {Element} focused */
  keepFocus(focused) {
    if (document.activeElement !== document.body || focused.isConnected) return;
    const name = (/** @type {Element} */ node) => `${node.getAttribute("title")} ${node.textContent?.split(" ")[0]}`;
    const twin = [...this.element.querySelectorAll("button")].find((each) => name(each) === name(focused));
    (twin ?? this.element).focus({ preventScroll: true });
  }

  /** @param {string} text */
  async find(text) {
    this.state.find(text);
    this.state.commit("all");
    await this.drawing;
    if (text) this.jump(1);
  }

  /** Go to the next or previous stop in this pane. False if there is none. @param {number} direction */
  jump(direction) {
    const { stops } = this.pane;
    const next = stops && nearest(stops.places, stops.current, direction);
    if (!stops || next === undefined) return false;
    stops.current = next;
    stops.visit(next);
    this.drawSearchStatus();
    return true;
  }

  /** Go to the search's next hit: here, else in the next pass of the list. */
  async nextHit() {
    const { state } = this;
    if (state.search && state.part.length && (this.jump(1) || state.walk(1) || state.parts.nextBlockWithHit())) return;
    if (state.search && state.lacksIrPasses && !state.listed().length) await state.askOnDemand("ir_steps");
    const named = namedRuns(state);
    if (!state.search || (!named.length && this.jump(1))) return;
    const among = named.length ? named : state.listedPlaces();
    state.go(nearest(among, state.place, 1) ?? among[0] ?? state.place, this.pane.stops ? state.pane : "diff");
    await this.drawing;
    this.jump(1);
  }

  /** Enter in the search box stays on the hit that typing went to, and selects a register. */
  finishSearch() {
    const { state } = this;
    this.focus();
    if (/^[%$]/.test(state.search) && state.hits.size && !state.irStep) state.select(state.search);
    if (!this.pane.stops?.places.length || namedRuns(state).length) this.nextHit();
  }

  drawSearchStatus() {
    const { places = [], current = -1 } = this.pane.stops ?? {};
    const at = places.indexOf(current) + 1;
    const count = places.length ? `${at ? `${at} of ` : ""}${places.length} here · n, p` : "None here · Enter";
    const { state } = this;
    const text = state.isScanning ? `${count}\n${scanProgress(state)}` : count;
    this.sidebar.found.textContent = state.search && state.loaded ? text : "";
  }

  /** @returns {Pane} */
  get pane() {
    const { irStep, pane, part } = this.state;
    if (part.length) return this.partPane;
    return irStep && pane !== "why" ? this.irPassPane : this.panes[pane];
  }

  /** Above the first machine pass are the IR passes, which may have to be fetched. */
  async stepBack() {
    const { state } = this;
    const { loaded } = state;
    if (state.walk(-1) || !state.lacksIrPasses) return;
    await state.askOnDemand("ir_steps");
    if (state.loaded === loaded && state.place === 0) state.walk(-1);
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.element.requestFullscreen();
  }

  dismiss() {
    if (!this.help.hidden) return this.toggleHelp();
    if (!this.card.element.hidden) return this.card.hide();
    if (this.state.picked) return this.state.select(null);
    this.sidebar.search.value = "";
    this.find("");
  }

  toggleHelp() {
    this.help.hidden = !this.help.hidden;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    // Ctrl and Alt together are AltGr, which types brackets on many keyboards.
    const isNotebooks = event.metaKey || event.ctrlKey !== event.altKey || (event.key === "Enter" && event.shiftKey);
    this.element.toggleAttribute("data-lm-suppress-shortcuts", !isNotebooks);
    holdStill(null);
    if (isNotebooks) return;
    if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) {
      if (event.key === "Escape") this.focus();
      if (event.key === "Enter" && event.target === this.sidebar.search && this.state.loaded) this.finishSearch();
      return event.stopPropagation();
    }
    if (event.key === "Enter" && event.target !== this.element) return;
    const { loaded, ready, irStep } = this.state;
    const needsCode = /^[2-9i]$/.test(event.key);
    if (loaded ? needsCode && !ready && !irStep : !KEYS_WITHOUT_FUNCTION.includes(event.key)) return;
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
    const { register, position } = hit.dataset;
    const chosen = hit.classList.contains("ml-selected") ? null : (register ?? Number(position));
    this.state.select(chosen, pointOf(this.state, hit));
  }

  drawHeader() {
    this.header.replaceChildren(...headerParts(this.state, () => this.stepBack()));
  }

  /** @param {Redraw} what */
  async draw(what) {
    const { state, stage, pane } = this;
    this.inspector.draw();
    if (what === "fold") return this.sidebar.draw(false);
    if (what === "list") {
      // Redrawing the row under a pressed button would lose the click.
      if (!this.sidebar.passes.matches(":active, :has(select:focus)")) this.sidebar.draw(false);
      return this.drawSearchStatus();
    }
    if (what === "selection") {
      paintSelection(state, stage);
      pane.selected?.();
      return;
    }
    holdStill(null);
    this.card.hide();
    const turn = ++this.turn;
    this.lacking.textContent = state.lacking && `${state.lacking} This is not the view that was asked for.`;
    this.sidebar.draw();
    this.drawHeader();
    this.remarks.draw();
    PANES.forEach(([name], n) => {
      this.tabs[n].ariaPressed = String(
        name === (pane === this.irPassPane || pane === this.partPane ? "diff" : state.pane),
      );
    });
    TOGGLES.forEach(([name], n) => {
      this.toggles[n].ariaPressed = String(state.shows[name]);
    });
    const isShown = state.ready || state.part.length || state.irStep;
    const ir = !isShown && state.loaded?.data.ir;
    if (ir) {
      const code = el("div", "ml-scroll ml-code");
      code.append(
        notice(`${state.pass?.name ?? "The first machine pass"} did not finish. This is the IR that it was given.`),
      );
      this.element.dataset.showing = "";
      for (const line of ir.split("\n")) code.append(textLine(line));
      return stage.replaceChildren(code);
    }
    try {
      if (!isShown)
        throw new Error(state.error || (state.loaded ? "No machine pass finished." : `Waiting for ${state.function}…`));
      if (state.part.length && !state.parts.here) {
        stage.replaceChildren(notice("Asking LLVM…"));
        await state.parts.require();
        if (turn !== this.turn) return;
        this.sidebar.draw();
        this.drawHeader();
      }
      if (state.ready && !state.irStep && !state.pipeline.canDraw(state.step)) {
        stage.replaceChildren(notice("Waiting for this pass…"));
        await fetchStep(state, state.step);
        if (turn !== this.turn) return;
        this.inspector.draw();
        this.sidebar.draw();
        this.drawHeader();
      }
      const arriving = pane.element.parentNode !== stage;
      if (arriving) stage.replaceChildren(pane.element);
      await pane.show();
      if (arriving) pane.reveal?.();
    } catch (error) {
      if (turn === this.turn) stage.replaceChildren(notice(/** @type {Error} */ (error).message));
    }
    this.drawSearchStatus();
    this.noteScroll();
    // Says what is on screen, for whoever drives the explorer from outside.
    if (turn === this.turn) this.element.dataset.showing = isShown ? `${state.pane} ${keyOf(state.position)}` : "";
  }
}
