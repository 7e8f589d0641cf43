// The view as one value. A link, a saved notebook and Python hold this record and nothing else.
// Whatever the user can choose belongs in one of the three tables below, and is then saved and restored with the rest.
// bundle.py reads the tables too, so each entry is one line and its default is JSON.

/** Where the user is. `State` works these out, since they depend on the function. */
const PLACE = {
  function: "",
  step: 0,
  part: [],
  pane: "diff",
  selection: null,
  search: "",
  asked: [],
};

/** What is on or off. They are kept in `state.shows`, and changed with `state.toggle`. */
export const SWITCHES = {
  liveness: false,
  memory: false,
  debug: false,
  unchanged: false,
  folded: false,
  heat: false,
  irPasses: true,
  remarks: true,
  debugText: false,
  wholeDag: false,
};

/** The panes' other choices. They are kept in `state.settings`, and changed with `state.set`. */
export const SETTINGS = {
  table: "vregs",
  filter: "",
  sort: "",
  descending: false,
  verdict: "",
  scroll: "",
};

/** @type {View} */
export const DEFAULT_VIEW = { ...PLACE, ...SWITCHES, ...SETTINGS };

/** @param {State} state @returns {View} */
export function readView(state) {
  const { pass, part, pane, picked, search } = state;
  /** @type {View["step"]} */
  const step = pass ? [pass.name, pass.run] : 0;
  const place = { function: state.function, step, part, pane, selection: picked, search, asked: state.asked };
  return { ...DEFAULT_VIEW, ...place, ...state.shows, ...state.settings };
}

/**
 * Make the loaded function show a view, or some fields of one.
 * @param {State} state @param {Partial<View>} view @returns {string} What the view names and the function lacks.
 */
export function writeView(state, view) {
  for (const kept of [state.shows, state.settings]) {
    Object.assign(kept, Object.fromEntries(Object.entries(view).filter(([name]) => name in kept)));
  }
  state.find(view.search ?? state.search);
  for (const kind of view.asked ?? []) state.askOnDemand(kind);
  const { step = state.place, part = [], selection } = view;
  const place = placeOf(state, step);
  if (place === undefined) {
    const [name, run] = /** @type {[string, number]} */ (step);
    state.setSelection(null, 0);
    return `${state.function} has no ${run === 1 ? "pass" : `run ${run} of the pass`} ${name}.`;
  }
  if ("step" in view || "pane" in view) state.moveTo([place, ...part]);
  if (part.length > state.part.length) return `${state.pass?.name} has no part ${part.join(", ")}.`;
  if (selection === undefined) return "";
  /** @type {[Selected, number]} */
  const picked = Array.isArray(selection) ? selection : [selection, state.place + 1];
  const isSameRegister = (/** @type {string} */ word) => state.pipeline.overlap(word, String(picked[0]));
  state.setSelection(...picked);
  const isUnknown = state.value && state.pipeline.isComplete && !state.pipeline.words(isSameRegister).size;
  if (isUnknown) state.setSelection(null, 0);
  return selection === null || state.picked ? "" : `${state.function} has no ${picked[0]} to select there.`;
}

/** Whether a view is of the IR passes, or there is nothing else to show. @param {State} state @param {Partial<View>} view */
export function needsIrPasses(state, { step = 0, selection }) {
  return !state.ready || placeOf(state, step) === undefined || (Array.isArray(selection) && selection[1] <= 0);
}

/** A step as `State.go` takes it. @param {State} state @param {View["step"]} step */
export function placeOf({ pipeline: { steps, data }, irSteps }, step) {
  if (typeof step === "number") return Math.max(-irSteps.length, Math.min(step, Math.max(0, steps.length - 1)));
  const isNamed = (/** @type {PassData} */ { name, run }) => name === step[0] && run === step[1];
  if (steps.some(isNamed)) return steps.findIndex(isNamed);
  if (!steps.length && data.unfinished && isNamed(data.unfinished)) return 0;
  return irSteps.some(isNamed) ? irSteps.findIndex(isNamed) - irSteps.length : undefined;
}

/** The fragment of a URL. It leaves out what is at its default. @param {View} view */
export function linkOf({ function: name, step, pane, selection, ...others }) {
  const link = new URLSearchParams({ function: name });
  if (Array.isArray(step)) link.set("pass", step[0]);
  if (Array.isArray(step) && step[1] > 1) link.set("run", String(step[1]));
  link.set("pane", pane);
  if (Array.isArray(selection)) {
    link.set("selection", String(selection[0]));
    link.set("from", String(selection[1]));
  }
  for (const [key, value] of Object.entries(others)) {
    if (value === DEFAULT_VIEW[/** @type {keyof View} */ (key)]) continue;
    for (const each of [value].flat()) link.append(key, String(each));
  }
  return `#${link}`;
}

/** @param {string} fragment @param {Partial<View>} opening What a link that names no function shows. @returns {View} */
export function viewOf(fragment, opening) {
  const link = new URLSearchParams(fragment.slice(1));
  const typed = (/** @type {string} */ text) => (/^-?\d+$/.test(text) ? Number(text) : text);
  /** @type {any} */
  const view = { ...DEFAULT_VIEW, ...(!link.has("function") && opening) };
  for (const [key, usual] of Object.entries(DEFAULT_VIEW)) {
    const text = link.get(key);
    if (!text) continue;
    if (Array.isArray(usual)) view[key] = link.getAll(key).map(typed);
    else if (typeof usual === "boolean") view[key] = text === "true";
    else if (typeof usual === "string") view[key] = text;
  }
  const [pass, selection, from] = ["pass", "selection", "from"].map((key) => link.get(key));
  if (pass) view.step = [pass, typed(link.get("run") ?? "1")];
  if (selection) view.selection = typed(selection);
  if (selection && from && typeof typed(from) === "number") view.selection = [typed(selection), typed(from)];
  return view;
}
