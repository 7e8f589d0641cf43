import { button, el } from "../dom.js";
import { remarksAt } from "../model/listing.js";

/** LLVM's remarks on the pass on screen, and whatever else it printed there. */
export class RemarksPanel {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.element = el("div", "ml-remarks");
  }

  draw() {
    const { state, element } = this;
    const step = state.pass;
    const remarks = state.loaded ? remarksAt(state, state.place) : [];
    element.hidden = !state.shows.remarks || !(remarks.length || step?.messages);
    if (element.hidden) return;
    const lines = remarks.map(([kind, text]) => el("div", "", el("span", "ml-tag", kind), ` ${text}`));
    element.replaceChildren(
      el(
        "div",
        "ml-bar",
        el("b", "", "LLVM said"),
        button("✕", "Hide what LLVM said (r)", () => state.toggle("remarks")),
      ),
      el("div", "ml-lines ml-code", ...lines, step?.messages),
    );
  }
}
