import assert from "node:assert/strict";
import { test } from "node:test";
import { DEFAULT_VIEW, linkOf, viewOf } from "../../mirlab/view/static/model/view.js";

test("a link holds every field of the view", () => {
  const other = (usual) =>
    typeof usual === "boolean" ? !usual : Array.isArray(usual) ? ["bb.0", 2] : "12 %3 & <é>=#";
  const view = Object.fromEntries(Object.entries(DEFAULT_VIEW).map(([name, usual]) => [name, other(usual)]));
  for (const selection of [["%3", 7], [0, 0], ["t4", -2], null]) {
    Object.assign(view, { step: ["greedy", 2], selection });
    assert.deepEqual(viewOf(linkOf(view), {}), view);
  }
});

test("a link of a released version means what it meant", () => {
  const link = "#function=f&pass=greedy&run=2&pane=cfg&selection=%253&from=12";
  const view = { ...DEFAULT_VIEW, function: "f", step: ["greedy", 2], pane: "cfg", selection: ["%3", 12] };
  assert.deepEqual(viewOf(link, { function: "g", step: 4 }), view);
  assert.equal(linkOf(view), link);
  assert.deepEqual(viewOf("", { function: "g", step: 4 }), { ...DEFAULT_VIEW, function: "g", step: 4 });
});
