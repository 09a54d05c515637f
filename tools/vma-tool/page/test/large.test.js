// The page with a million allocations, and with ten million events. The times are printed for the
// record, and never asserted.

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

  await report.time(t, "load", () => page.reload().then(() => report.loaded()));
  assert.equal((await report.texts("#totals small"))[0], "1,000,000 allocations");
  assert.equal(
    await report.text("#consumers li"),
    "chunk #; 976.56 MiB 100%, in 1,000,000 allocations",
  );
  await report.assertColour([9, 0.5], "--kind-0");

  await report.time(t, "hover", () => report.point([3, 0.5]));
  assert.match(await report.text("#tooltip h3"), /^chunk 3(49|50)\d{3};$/);
  await report.time(t, "zoom every block", () => page.press("#map", "+"));
  await report.time(t, "search", () => page.fill("#search", "chunk 765432;"));
  assert.equal(await report.text("#matches"), "1 allocation, 1.00 KiB");
  await report.time(t, "go to the match", () => page.press("#search", "Enter"));
  assert.equal(await report.nameAt([0, 0.5]), "chunk 765432;");
  assert.equal(await report.nameAt([0, 0.7]), "chunk 765433;");

  await page.fill("#search", "");
  await report.time(t, "list every name", () => page.press("#merge", "Space"));
  assert.equal(
    await report.text("#consumers li:last-child"),
    "and 999,900 more 976.46 MiB 100%, in 999,900 allocations",
  );
});

/**
 * 100,000 buffers are live, and random ones are replaced until there are ten million events. Each
 * lives long enough to be in many moments, which is the worst case for the size of the page.
 */
function longTrace() {
  const [slots, slotsPerBlock] = [100_000, 1000];
  const chunks = [];
  let text = "";
  let seed = 1;
  for (let step = 0; step < 3_400_000; step++) {
    seed = (seed * 48271) % 2147483647;
    const id = step < slots ? step : seed % slots;
    const [block, place] = [Math.floor(id / slotsPerBlock), id % slotsPerBlock];
    const [at, size] = [`${step * 100} 0`, 256 * (1 + (seed >> 23))];
    if (step >= slots) text += `${at} D ${id}\n`;
    else if (place === 0) text += `${at} A ${block} ${slotsPerBlock << 16} 0 0\n`;
    text += `${at} B ${id} ${size} 256 ${size} 128 0\n${at} b ${id} ${block} ${place << 16}\n`;
    if (step % 1000 === 999) {
      chunks.push(Buffer.from(text));
      text = "";
    }
  }
  return Buffer.concat(chunks);
}

test("ten million events make a page of bounded size, whose moments are whole", async (t) => {
  const report = await openReport(t, longTrace());
  t.diagnostic(`write the page: ${Math.round(report.writingTime)} ms, ${report.size} bytes`);
  assert(report.size < 25e6);
  await report.time(t, "load", () => report.page.reload().then(() => report.loaded()));
  await report.time(t, "pick a moment", () => report.pick(".chart", 0.5));
  assert.match((await report.texts("#totals small"))[0], /^(100,000|99,999) allocations$/);
  const [live] = await report.texts("#totals b");
  assert.equal(await report.text(".readout"), `${live} live, 6.10 GiB held`);
  await report.time(t, "compare two", () => report.pick(".chart", 0.001, 0.999));
  assert.match(
    await report.text("#kept-total"),
    / in 100,000 allocations; 6\.10 GiB in 100 blocks$/,
  );
});
