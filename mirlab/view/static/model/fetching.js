// Getting answers from Python or from the report, and a large function's steps one at a time.
import { matchesSearch } from "./search.js";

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
  const { before, after } = pipeline.steps[step];
  const had = [before, after].filter((id) => id in pipeline.data.snapshots);
  pipeline.add(await state.answers.take([...query, ...had]));
  if (pipeline !== state.loaded) return;
  state.hits = pipeline.words((word) => matchesSearch(state, word));
  if (!state.picked || !(pipeline.isComplete || step === state.step)) return;
  state.setSelection(...state.picked);
  state.publish();
}

/** Wait for all that it takes to draw a step. @param {State} state @param {number} step */
export function fetchStep(state, step) {
  return fetchPart(state, ["step", state.function, step], step);
}

/** Wait for the code of a step, and of those after it that change nothing. @param {State} state @param {number} step */
function scanFrom(state, step) {
  const { steps } = state.pipeline;
  const end = steps.findIndex((each, n) => n > step && each.before !== each.after);
  return fetchPart(state, ["scan", state.function, step, end < 0 ? steps.length : end], step);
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
