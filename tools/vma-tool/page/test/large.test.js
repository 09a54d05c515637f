// The page with a million allocations. The times are printed for the record, and never asserted.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openReport } from "./browser.js";
import { buffer, dump, free } from "./dumps.js";

const BLOCKS = 10;
const PER_BLOCK = 100_000;

/** @param {number} block */
function filledBlock(block) {
  return Array.from({ length: PER_BLOCK }, (_, index) => {
    const allocation = buffer(`chunk ${block * PER_BLOCK + index};`, 1024);
    return index % 4 === 3 ? [allocation, free(512)] : [allocation];
  }).flat();
}

test("one allocation among a million can be found and zoomed to", async (t) => {
  const blocks = Array.from({ length: BLOCKS }, (_, block) => filledBlock(block));
  const report = await openReport(t, dump([{ blocks }]));
  t.diagnostic(`write the page: ${Math.round(report.writingTime)} ms`);
  const { page } = report;

  /**
   * @param {string} what
   * @param {() => Promise<unknown>} action
   */
  async function timed(what, action) {
    const start = performance.now();
    await action();
    await page.evaluate(() => new Promise(requestAnimationFrame));
    t.diagnostic(`${what}: ${Math.round(performance.now() - start)} ms`);
  }

  await timed("load", () => page.reload().then(() => report.loaded()));
  assert.equal((await report.texts("#totals small"))[0], "1,000,000 allocations");
  assert.equal(
    await report.text("#consumers li"),
    "chunk #; 976.56 MiB 100%, in 1,000,000 allocations",
  );
  await report.assertColour([9, 0.5], "--kind-0");

  await timed("hover", () => report.point([3, 0.5]));
  assert.match(await report.text("#tooltip h3"), /^chunk 3(49|50)\d{3};$/);
  await timed("zoom every block", () => page.press("#map", "+"));
  await timed("search", () => page.fill("#search", "chunk 765432;"));
  assert.equal(await report.text("#matches"), "1 allocation, 1.00 KiB");
  await timed("go to the match", () => page.press("#search", "Enter"));
  assert.equal(await report.nameAt([0, 0.5]), "chunk 765432;");
  assert.equal(await report.nameAt([0, 0.7]), "chunk 765433;");

  await page.fill("#search", "");
  await timed("list every name", () => page.press("#merge", "Space"));
  assert.equal(
    await report.text("#consumers li:last-child"),
    "and 999,900 more 976.46 MiB 100%, in 999,900 allocations",
  );
});
