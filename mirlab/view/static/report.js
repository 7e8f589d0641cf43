import { Explorer } from "./app.js";

const held = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
const offline = new Explorer({
  initial: { function: held.function, step: held.step, pane: "diff", selection: null },
  held: held.answers,
  fetch: () => Promise.reject(new Error("This report does not hold that.")),
  publish() {},
});
document.body.append(offline.element);
offline.focus();
offline.start(() => ({ step: held.step }));
