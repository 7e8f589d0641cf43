import { button, el } from "./dom.js";
import { State } from "./state.js";

/** What LLVM said in the step on screen: its remarks, and whatever else it printed. */
export class SaidPanel {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.element = el("div", "ml-said");
  }

  draw() {
    const { state, element } = this;
    const step = state.earlyStep ?? state.loaded?.steps[state.step];
    const remarks = state.earlyStep ? [] : (state.extras.remarks?.bySteps?.[state.step] ?? []);
    element.hidden = !state.shows.said || !(remarks.length || step?.messages);
    if (element.hidden) return;
    const lines = remarks.map(([kind, text]) => el("div", "", el("span", "ml-tag", kind), ` ${text}`));
    element.replaceChildren(
      el(
        "div",
        "ml-bar",
        el("b", "", "LLVM said"),
        button("✕", "Hide what LLVM said (r)", () => state.toggle("said")),
      ),
      el("div", "ml-lines ml-code", ...lines, step?.messages),
    );
  }
}
