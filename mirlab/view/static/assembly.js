import { textLine } from "./code.js";
import { el, LazyList, notice } from "./dom.js";
import { State } from "./state.js";

/** @implements {Pane} */
export class AssemblyPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.element = el("div", "ml-scroll ml-code ml-assembly");
    this.list = new LazyList(this.element, () => {});
    this.shown = "";
  }

  async show() {
    const name = this.state.function;
    if (name === this.shown) return;
    this.element.replaceChildren(notice("Compiling…"));
    const { text, why } = await this.state.ask("assembly", name);
    if (name !== this.state.function) return;
    this.shown = name;
    const lines = text?.split("\n") ?? [];
    const none = notice(`There is no assembly: ${why}`);
    this.element.replaceChildren(...(text ? this.list.fill(lines.length, (n) => textLine(lines[n], true)) : [none]));
  }
}
