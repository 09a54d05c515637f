// Finding one's way among thousands of names: the list of consumers, the search and the keys.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openReport } from "./browser.js";
import { buffer, dump, free, image, KiB, MiB } from "./dumps.js";

/**
 * @template T
 * @param {number} length
 * @param {(index: number) => T} make
 */
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

/**
 * A word without digits for each number.
 * @param {number} number
 */
const word = (number) => String(number).replace(/\d/g, (digit) => "abcdefghij"[Number(digit)]);

/** From "mesh 4999" down to "mesh 0", a hundred to a block. */
const MESHES = dump([
  {
    blocks: many(50, (block) => many(100, (at) => buffer(`mesh ${4999 - 100 * block - at}`, KiB))),
  },
  { name: "staging", blocks: [[buffer("upload", 3 * MiB, { CustomData: "0xbeef" })], [free(MiB)]] },
  { name: "staging", blocks: [[image("not staging", MiB)]] },
  { name: "unused" },
]);

test("names group by path and number, and the rows add up", async (t) => {
  const rocks = many(250, (at) => image(`Content/Environment/Rocks/${word(at)}.tex`, 12 * KiB));
  const trees = many(1000, (at) => image(`Content/Environment/Trees\\oak${at}/bark.tex`, KiB));
  const report = await openReport(t, dump([{ blocks: [rocks, trees] }]));
  const { page } = report;
  const top = [
    "Content/Environment/ 3.91 MiB 100%, in 1,250 allocations",
    "Rocks/ 2.93 MiB 75%, in 250 allocations",
    "Trees\\oak#/bark.tex 1000.00 KiB 25%, in 1,000 allocations",
  ];
  assert.deepEqual(await report.texts("#consumers li"), top);

  await page.click("#consumers >> text=Rocks/");
  assert.equal(await report.text("#matches"), "250 allocations, 2.93 MiB");
  const rows = await report.texts("#consumers li");
  assert.equal(rows[1], "a.tex 12.00 KiB <1%, in 1 allocation");
  assert.equal(rows[101], "and 150 more 1.76 MiB 45%, in 150 allocations");
  await page.click("#consumers .rest");
  assert.equal(await report.text("#consumers .rest span"), "and 50 more");

  await page.click("#consumers .heading");
  assert.deepEqual(await report.texts("#consumers li"), top);
  assert.equal(await report.text("#matches"), "");
});

for (const viewport of [
  { width: 1300, height: 640 },
  { width: 380, height: 700 },
]) {
  test(`an exact name comes first, and into view, ${viewport.width} pixels wide`, async (t) => {
    const report = await openReport(t, MESHES);
    const { page } = report;
    await page.setViewportSize(viewport);
    await page.fill("#search", "mesh 2");
    await page.press("#search", "Enter");
    assert.equal(await report.text("#selection h3"), "mesh 2");
    assert.equal(await report.text("#matches"), "1 of 1,111");
    for (const part of ["#map", "#matches", "#selection h3"]) await report.assertInView(part);
    assert((await report.texts(".caption b")).includes("Block 49"));
    assert.equal(await page.evaluate(() => document.body.scrollWidth), viewport.width);

    await page.press("#search", "Enter");
    assert.equal(await report.text("#matches"), "2 of 1,111");
    assert.equal(await report.text("#selection h3"), "mesh 2999");
  });
}

test("all that the page says of an allocation, a block or a pool can be searched for", async (t) => {
  const report = await openReport(t, MESHES);
  for (const [text, found, first] of [
    ["mesh #", "5,000 allocations, 4.88 MiB", "mesh 4999"],
    ["staging", "2 allocations, 4.00 MiB, and 1 empty row", "upload"],
    ['"staging" (2)', "1 allocation, 1.00 MiB", "not staging"],
    ["unused", "0 allocations, 0 B, and 1 empty row", "No blocks"],
    ["0xBEEF", "1 allocation, 3.00 MiB", "upload"],
    ["sampled", "1 allocation, 1.00 MiB", "not staging"],
    ["3.00 MiB", "1 allocation, 3.00 MiB", "upload"],
    ["block 49", "100 allocations, 100.00 KiB", "mesh 99"],
    ["trimming", "0 allocations, 0 B, and 1 empty row", "Free range"],
  ]) {
    await report.page.fill("#search", text);
    assert.equal(await report.text("#matches"), found, text);
    await report.page.press("#search", "Enter");
    assert.equal(await report.text("#selection h3"), first, text);
  }
});

test("the controls agree with the page after going back to it", async (t) => {
  const report = await openReport(
    t,
    dump([{ blocks: [[buffer("a 1", KiB), buffer("a 2", KiB)]] }]),
  );
  const { page } = report;
  await page.check("#merge");
  await page.goto("about:blank");
  await page.goBack();
  await report.loaded();
  const names = await report.texts("#consumers span");
  assert.deepEqual(names, (await page.isChecked("#merge")) ? ["a #"] : ["a 1", "a 2"]);
});

test("a list is one stop for the Tab key, and the arrows move within it", async (t) => {
  const report = await openReport(t, MESHES);
  const { page } = report;
  await page.press("#merge", "Space");
  for (const key of ["Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.equal(await report.text(":focus span"), "not staging");
  assert.equal(await report.text("#matches"), "1 allocation, 1.00 MiB");
  for (const key of ["Tab", "End", "ArrowUp"]) await page.keyboard.press(key);
  assert.equal(await report.text("#pools :focus"), '"staging" (2), type 0');
});
