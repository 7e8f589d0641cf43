// The explorer's logic, with no browser: `make front-end-test`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { ASPECT, Pipeline } from "../../mirlab/view/static/model/history.js";
import { followValue } from "../../mirlab/view/static/model/selection.js";
import { State } from "../../mirlab/view/static/model/state.js";

const WORDS = ["oMUL", "oADD", "oRET", "v%0", "v%1", "v%10"];
const [MUL0, MUL1, ADD1, ADD0, RET] = [0, 1, 2, 3, 4];

function step(name, before, after, diff) {
  const whole = diff && { aspects: {}, onward: {}, back: {}, ...diff };
  const edits = Object.fromEntries(Object.values(whole?.aspects ?? {}).map((how) => [how, 1]));
  const tally = { added: 0, removed: diff?.removed ?? 0, edits };
  return { name, title: name, changed: Boolean(diff), shown: true, before, after, tally, diff: whole };
}

/** Selection makes four instructions, CSE merges the second into the first, and a last pass changes a flag. */
const CODE = {
  sources: {},
  words: WORDS,
  lines: [[3, 0], [4, 0], [5, 1, 4], [5, 1, 3], [2]],
  bundled: [],
  units: { $rax: [1, 2], $eax: [1], $rbx: [3] },
  blocks: [{ lines: [MUL0, MUL1, ADD1, RET] }, { lines: [MUL0, ADD0, RET] }],
  snapshots: [{ blocks: [] }, { blocks: [0] }, { blocks: [1] }, { blocks: [1] }],
};
const HISTORY = {
  failure: null,
  part: { ...CODE, steps: {} },
  steps: [
    step("isel", 0, 1, { links: [] }),
    step("idle", 1, 1, null),
    step("machine-cse", 1, 2, {
      links: [[0, 0, 1], [2, 1, 2]],
      aspects: { 2: ASPECT.code },
      removed: 1,
      onward: { 0: [0, "merged"], 1: [0, "merged"] },
      back: { 0: [0, "merged"] },
    }),
    step("livevars", 2, 3, { links: [[0, 0, 3]], aspects: { 1: ASPECT.liveness } }),
  ],
};

const MOVES = { 2: { "%1": [["%0", -1, -1]] }, 3: { "%0": [["$eax", 0, 0]] } };

async function opened(answer = HISTORY) {
  const host = { published: [], asked: 0, held: {}, initial: { function: "f", step: 0, pane: "diff" } };
  host.publish = (shared) => host.published.push(shared);
  host.fetch = async ([what]) => ++host.asked && gzipSync(JSON.stringify(what === "moves" ? { moves: MOVES } : answer));
  const state = new State(host);
  await state.navigate({});
  return { state, host };
}

test("links are expanded both ways, and are the identity across an idle step", () => {
  const pipeline = new Pipeline(HISTORY);
  assert.deepEqual([...pipeline.links(2).forward], [0, -1, 1, 2]);
  assert.deepEqual([...pipeline.links(2).backward], [0, 2, 3]);
  assert.deepEqual([...pipeline.links(1).forward], [0, 1, 2, 3]);
});

test("counts leave out what the toggles hide", () => {
  const pipeline = new Pipeline(HISTORY);
  assert.deepEqual(pipeline.counts(2, ASPECT.code), { added: 0, removed: 1, modified: 1, moved: 0 });
  assert.equal(pipeline.counts(3, ASPECT.code).modified, 0);
  assert.equal(pipeline.counts(3, ASPECT.liveness).modified, 1);
});

test("a selection goes where Python says, and is published as it moves", async () => {
  const { state, host } = await opened();
  state.select(1);
  assert.deepEqual([...state.track.positions], [-1, 1, 1, 0, 0]);
  assert.deepEqual(state.timeline(), [[0, "created"], [2, "merged"]]);
  state.go(3);
  assert.deepEqual(state.shared, { function: "f", step: 3, part: [], pane: "diff", selection: 0 });
  assert.deepEqual(host.published.at(-1).selection, [1, 1]);
});

test("a selection is followed back to where it was made", async () => {
  const { state } = await opened();
  state.go(3);
  state.select(1);
  assert.deepEqual(state.timeline(), [[0, "created"], [2, "rewritten"]]);
  state.toggle("liveness");
  assert.deepEqual(state.timeline().at(-1), [3, "rewritten"]);
});

test("a register's timeline does not confuse %1 with %10", async () => {
  const { state } = await opened();
  state.select("%1");
  assert.deepEqual(state.timeline(), [[0, "appears"], [2, "disappears"]]);
});

test("a value moves on once Python has said where", async () => {
  const { state } = await opened();
  state.select("%1");
  await followValue(state, state.value, 1);
  assert.deepEqual(state.value.stages(), [[1, ["%1"]], [3, ["%0"]], [4, ["$eax"]]]);
  state.go(3);
  assert.equal(state.shared.selection, "$eax");
  assert.deepEqual([0, 1].map((position) => state.value.isIn(4, "$eax", position, 0)), [true, false]);
});

test("a physical register is found in its aliases", async () => {
  const { state } = await opened();
  state.select("$rax");
  assert.deepEqual(["$eax", "$rbx"].map((name) => state.value.isIn(1, name, 0)), [true, false]);
});

test("the list holds the steps that changed something, or those that match the search", async () => {
  const { state } = await opened();
  assert.deepEqual(state.listed(), [0, 2, 3]);
  state.walk(1);
  assert.equal(state.step, 2);
  state.find("mul");
  assert.deepEqual(state.listed(), [0, 2]);
  state.find("idle");
  assert.deepEqual(state.listed(), [1]);
});

test("an answer is fetched once, but an error is asked again", async () => {
  const good = await opened();
  await good.state.ask("history", "f");
  assert.equal(good.host.asked, 1);
  const bad = await opened({ error: "llc failed" });
  assert.deepEqual([bad.state.error, bad.state.ready], ["llc failed", false]);
  await bad.state.navigate({});
  assert.equal(bad.host.asked, 2);
});
