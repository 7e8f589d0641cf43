// Getting answers from Python or from the report, and a large function's steps one at a time.
import { matchesSearch } from "./search.js";

/** More would keep a step that the user goes to waiting behind them. */
const ASKED_AHEAD = 3;

/** Each is asked for once, unless that fails. */
export class Answers {
  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    /** @type {Map<string, Promise<any>>} */
    this.asked = new Map();
  }

  /** @param {Query} query */
  get(query) {
    const key = JSON.stringify(query);
    const answer = this.asked.get(key) ?? this.fetch(query);
    this.asked.set(key, answer);
    answer.catch(() => this.asked.delete(key));
    return answer;
  }

  /** For an answer that is kept elsewhere. @param {Query} query */
  take(query) {
    return this.get(query).finally(() => this.asked.delete(JSON.stringify(query)));
  }

  /** @param {Query} query */
  async fetch(query) {
    const held = this.host.held[JSON.stringify(query)];
    const bytes = held ? Uint8Array.from(atob(held), (c) => c.charCodeAt(0)) : await this.host.fetch(query);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const result = await new Response(stream).json();
    if (result.error) throw new Error(result.error);
    return result;
  }
}

/** @param {State} state @param {Query} query For a `Part`. @param {number} step The first that it has. */
async function fetchPart(state, query, step) {
  const { pipeline } = state;
  const bringsCode = !pipeline.has(step);
  pipeline.add(await state.answers.take(query));
  if (pipeline !== state.loaded || !bringsCode) return;
  if (state.search) state.hits = pipeline.words((word) => matchesSearch(state, word));
  if (!state.picked || !(pipeline.isComplete || step === state.step)) return;
  state.setSelection(...state.picked);
  state.publish();
}

/** Wait for all that it takes to draw a step. @param {State} state @param {number} step */
export function fetchStep(state, step) {
  const { steps, data } = state.pipeline;
  const had = [steps[step].before, steps[step].after].filter((id) => id in data.snapshots);
  return fetchPart(state, ["step", state.function, step, ...had], step);
}

/** A scan takes a step together with those after it that change nothing. @param {Pipeline} pipeline @param {number} step */
function endOfScan({ steps }, step) {
  const end = steps.findIndex((each, n) => n > step && each.before !== each.after);
  return end < 0 ? steps.length : end;
}

/** For when all the steps before this one have arrived. @param {State} state @param {number} step @returns {Query} */
function scanQuery({ pipeline, function: name }, step) {
  return ["scan", name, step, endOfScan(pipeline, step), ...(step ? [pipeline.steps[step - 1].after] : [])];
}

/** Python is asked for the next few answers too, and works on them while the page takes in this one. @param {State} state @param {number} step */
function scanFrom(state, step) {
  const { pipeline } = state;
  const arrival = fetchPart(state, scanQuery(state, step), step);
  for (let next = step, count = 0; count < ASKED_AHEAD && next >= 0; count++) {
    const end = endOfScan(pipeline, next);
    next = pipeline.steps.findIndex((_, n) => n >= end && !pipeline.has(n));
    if (next >= 0) state.answers.get(scanQuery(state, next));
    else if (state.value?.isFollowed) state.answers.get(["moves", state.function]);
  }
  return arrival;
}

/**
 * Fill in a large function step by step, so that other requests get their turn: the counts for the list of passes,
 * and the code only while a search or a selection needs it.
 * @param {State} state
 */
export async function fillIn(state) {
  const { loaded: pipeline, function: name } = state;
  if (!pipeline || pipeline.isComplete || pipeline === state.filling) return;
  state.filling = pipeline;
  const next = () => pipeline.steps.findIndex((step, n) => (state.isScanning ? !pipeline.has(n) : !step.tally));
  try {
    while (pipeline === state.loaded && next() >= 0) {
      const step = next();
      if (state.isScanning) await scanFrom(state, step);
      else pipeline.updateStep(step, await state.ask("summary", name, step));
      if (pipeline !== state.loaded) break;
      state.changed(!pipeline.isComplete ? "list" : state.isWherePicked && !state.search ? "selection" : "all");
    }
  } catch {
    // It was stopped, or the kernel is gone. The next search or selection starts it again.
  }
  if (state.filling === pipeline) state.filling = null;
  if (pipeline === state.loaded) state.changed("list");
}
