import { Explorer } from "./app.js";

const held = JSON.parse(document.getElementById("data")?.textContent ?? "{}");

/** What the address asks for. Whatever this report lacks is left out. @returns {Shared} */
function linked() {
  const link = new URLSearchParams(location.hash.slice(1));
  const [name, pass, pane, chosen] = ["function", "pass", "pane", "selection"].map((key) => link.get(key));
  const selection = chosen && /^\d+$/.test(chosen) ? Number(chosen) : chosen || null;
  const from = link.get("from") ?? "";
  return {
    function: name && JSON.stringify(["history", name]) in held.answers ? name : held.function,
    step: pass ? [pass, Number(link.get("run") ?? 1)] : name ? 0 : held.step,
    part: link.getAll("part").map((each) => (/^\d+$/.test(each) ? Number(each) : each)),
    pane: PANES.find(([each]) => each === pane)?.[0] ?? "diff",
    selection,
    picked: selection !== null && /^\d+$/.test(from) ? [selection, Number(from)] : null,
  };
}

/** Whether the address is being followed, which must add nothing to the browser's history. */
let following = true;
const offline = new Explorer({
  initial: linked(),
  held: held.answers,
  fetch: () => Promise.reject(new Error("This report does not hold that.")),
  publish({ function: name, part, pane, picked }) {
    const step = offline.state.pass;
    const link = new URLSearchParams({
      function: name,
      ...(step && { pass: step.name }),
      ...(step && step.run > 1 && { run: String(step.run) }),
      pane,
      ...(picked && { selection: String(picked[0]), from: String(picked[1]) }),
    });
    for (const each of part) link.append("part", String(each));
    document.title = `${name} · mirlab`;
    if (`#${link}` !== location.hash) history[following ? "replaceState" : "pushState"](null, "", `#${link}`);
  },
});

/** @param {() => Promise<void>} go */
async function followLink(go) {
  following = true;
  await go();
  following = false;
}

document.body.append(offline.element);
offline.focus();
addEventListener("hashchange", () => followLink(() => offline.navigate(linked())));
followLink(() => offline.start());
