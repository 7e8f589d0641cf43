/** Whether the search is in a sentence or a line. A register must be there whole. @param {State} state @param {string} text */
export function mentions(state, text) {
  const { search } = state;
  if (!/^[%$]/.test(search)) return search !== "" && text.toLowerCase().includes(search.toLowerCase());
  return text.includes(search) && text.split(search).some((rest, k) => k && !/^\w/.test(rest));
}

/** @param {State} state @param {Decision} each */
export function fitsDecision(state, { decision, reason, detail }) {
  return mentions(state, `${decision} ${reason} ${detail}`);
}

/** Whether a pass is listed for its decisions. A search finds their sentences in the Why pane. @param {State} state @param {number} place */
export function isListedForWhy(state, place) {
  const decisions = state.decisionsAt(place);
  if (!state.search) return decisions.length > 0;
  return decisions.some((each) => (state.pane === "why" ? fitsDecision(state, each) : each.reason === state.search));
}

/** Whether a word fits the search. A register must be given whole. @param {State} state @param {string} word */
export function matchesSearch(state, word) {
  const { search } = state;
  if (/^[%$]/.test(search)) return state.pipeline.overlap(word, search);
  return search !== "" && word.toLowerCase().includes(search.toLowerCase());
}

/** Whether the search is in the name that a block has from the IR. @param {State} state @param {BlockData} block */
export function fitsBlock(state, { label = "" }) {
  const name = label.replace(/^bb\.\d+\.?/, "").toLowerCase();
  const text = state.search.toLowerCase();
  return name !== "" && text !== "" && (name.includes(text) || text === `%${name}` || text === label.toLowerCase());
}
