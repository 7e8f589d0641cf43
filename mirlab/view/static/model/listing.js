import { fitsBlock, isListedForWhy, mentions } from "./search.js";

// Which passes the list has, and where a search leads among them.

/** LLVM's remarks on a pass, each with its tag. @param {State} state @param {number} place @returns {[string, string][]} */
export function remarksAt({ onDemand, ir, pipeline }, place) {
  const { bySteps = {}, early = {}, printer = [] } = onDemand.remarks ?? {};
  if (place < 0) return (ir.step(place).run === 1 && early[ir.step(place).name]) || [];
  // The first step keeps those of the IR passes that the list does not have.
  const strays = Object.entries(place ? {} : early).filter(([name]) => !ir.steps.some((step) => step.name === name));
  return [
    ...strays.flatMap(([name, all]) => all.map(([, text]) => /** @type {[string, string]} */ ([name, text]))),
    ...(bySteps[place] ?? []),
    ...(place === pipeline.steps.length - 1 ? printer : []),
  ];
}

/** With a search, whether it fits the pass or what that changed. Else whether the pass has anything to show. @param {State} state @param {number} place */
export function isListed(state, place) {
  const { pipeline, ir, search, shows, hits } = state;
  const step = state.passAt(place);
  if (isListedForWhy(state, place) || state.parts.listed(place).length) return true;
  if (search) {
    if (`${step.name} ${step.title}`.toLowerCase().includes(search.toLowerCase())) return true;
    if (place < 0) return ir.touches(place, (text) => mentions(state, text));
    return pipeline.touches(place, hits, state.visible, (block) => fitsBlock(state, block));
  }
  const { python, shown = true } = pipeline.steps[place] ?? {};
  const isSpecial = python || !shown || place === pipeline.data.failure?.step;
  const hasWords = step.messages || (shows.remarks && remarksAt(state, place).length);
  return Boolean(step.changed || hasWords || isSpecial || shows.unchanged);
}

/** The runs of the pass that the search names. If some did the work, the idle ones are left out. @param {State} state */
export function namedRuns(state) {
  const places = [...state.ir.places, ...state.pipeline.steps.keys()];
  const runs = places.filter((place) => state.passAt(place).name === state.search);
  const working = runs.filter((place) => state.passAt(place).changed || state.pipeline.steps[place]?.allocates);
  return working.length ? working : runs;
}
