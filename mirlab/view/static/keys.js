/** @param {import("./app.js").Explorer} explorer @returns {[string[], string, string, (key: string) => void][]} Keys, how the help shows them, what they do. */
export function keyBindings(explorer) {
  const { state } = explorer;
  const digits = PANES.map((_, n) => String(n + 1));
  return [
    [["ArrowDown", "ArrowRight", "j"], "↓ → j", "Next pass, stage or rewrite", () => state.walk(1)],
    [["ArrowUp", "ArrowLeft", "k"], "↑ ← k", "Previous pass, stage or rewrite", () => explorer.stepBack()],
    [
      ["Home", "End"],
      "Home End",
      "First or last pass",
      (key) => state.go((state.irStep ? state.listedPlaces() : state.listed()).at(key === "End" ? -1 : 0) ?? 0),
    ],
    [
      ["]", "["],
      "] [",
      "Next or previous pass that touched the selection",
      (key) => state.followSelection(key === "]" ? 1 : -1),
    ],
    [
      ["n", "p"],
      "n p",
      "Next or previous change, decision or hit in this pass",
      (key) => explorer.jump(key === "n" ? 1 : -1),
    ],
    [digits, `1 to ${digits.length}`, "Choose a pane", (key) => explorer.tabs[Number(key) - 1].click()],
    [
      ["f", "m", "g"],
      "f m g",
      "Flags, memory operands, debug information",
      (key) => explorer.toggles["fmg".indexOf(key)].click(),
    ],
    [["u"], "u", "Unchanged passes", () => state.toggle("unchanged")],
    [["b"], "b", "The IR passes before selection", () => explorer.sidebar.toggleIrPasses()],
    [["d"], "d", "Unfold selection into stages, or a stage into rewrites", () => state.parts.toggleHere()],
    [[".", ","], ". ,", "Next or previous block's DAG", (key) => state.parts.nextBlock(key === "." ? 1 : -1)],
    [[], "a", "All of a large DAG, or the nodes near the selection", () => {}],
    [["r"], "r", "LLVM's remarks and messages", () => explorer.sidebar.toggleRemarks()],
    [["/"], "/", "Search by pass, opcode or register", () => explorer.sidebar.search.focus()],
    [["Enter"], "Enter", "Next hit, going on to other passes", () => explorer.nextHit()],
    [["i"], "i", "Explain the selected instruction", () => explorer.card.toggle()],
    [[], "6 t", "Why the pass acted or did not, and there LLVM's own text", () => {}],
    [["c"], "c", "Fold the CFG's blocks to their headers", () => state.toggle("folded")],
    [["h"], "h", "Colour the CFG by how often each block runs", () => state.toggle("heat")],
    [["o"], "o", "Open another function", () => explorer.sidebar.picker.focus()],
    [[], "+ − 0", "Zoom or fit the graph", () => {}],
    [["z"], "z", "Full screen", () => explorer.fullScreen()],
    [["Escape"], "Esc", "Clear the selection, then the search", () => explorer.dismiss()],
    [["?"], "?", "", () => explorer.toggleHelp()],
  ];
}
