/** @type {Record<string, string>} */
export const VERDICTS = { done: "✓", declined: "⊘", unknown: "?" };

/** @type {Reasons} */
export const NOTHING_SAID = { note: "", isKnown: true, hasText: false, decisions: [], said: [] };

/** How many were done and declined, leaving out a verdict that none has. @param {Decision[]} decisions */
export function countDecisions(decisions) {
  const counts = ["done", "declined"].map((verdict) => [
    verdict,
    decisions.filter((each) => each.decision === verdict).length,
  ]);
  return /** @type {Record<string, number>} */ (Object.fromEntries(counts.filter(([, count]) => count)));
}

/** Such as "3 done, 1 declined". @param {Decision[]} decisions */
export function describeDecisions(decisions) {
  return Object.entries(countDecisions(decisions))
    .map(([verdict, count]) => `${count} ${verdict}`)
    .join(", ");
}
