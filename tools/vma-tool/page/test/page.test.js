// What the page shows of a small dump, and how it answers the pointer and the keys.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openReport } from "./browser.js";
import { buffer, dump, free, image, KiB, MiB } from "./dumps.js";

const POOLS = [
  {
    blocks: [
      [buffer("mesh 1", 4 * MiB), free(2 * MiB), image("Albedo", 6 * MiB), free(4 * MiB)],
      [free(15 * MiB), buffer("mesh 22", MiB, { CustomData: "0x1234" })],
      [free(8 * MiB)],
    ],
    dedicated: [image("shadow map", 32 * MiB), image(undefined, 8 * MiB)],
  },
  { name: "staging", type: /** @type {const} */ (1), blocks: [[buffer("upload", 3 * MiB)]] },
];
const SCENE = dump(POOLS);

test("the totals say what trimming and defragmenting would free", async (t) => {
  const report = await openReport(t, SCENE);
  assert.deepEqual(await report.texts("#totals > div"), [
    "Allocated 54.00 MiB 6 allocations",
    "Held in blocks 83.00 MiB 6 blocks",
    "Free in blocks 29.00 MiB 4 ranges",
    "Fragmented 7% largest range 15.00 MiB",
    "Trimming frees 8.00 MiB 1 empty block",
    "Defragmenting frees 16.00 MiB 1 more block, estimated",
  ]);
  assert.deepEqual(await report.texts("#pools tr"), [
    "Default, type 0 5 5 51.00 MiB 29.00 MiB 15.00 MiB 7% 8.00 MiB 16.00 MiB",
    '"staging", type 1 1 1 3.00 MiB 0 B 0 B 0% 0 B 0 B',
  ]);
});

test("each heap's usage stands against its budget", async (t) => {
  const within = await openReport(t, dump(POOLS, 100 * MiB));
  assert.deepEqual(await within.texts(".heap > :last-child"), [
    "80% of 100.00 MiB budget 80.00 MiB used, 51.00 MiB allocated",
    "<1% of 11.72 GiB budget 3.00 MiB used, 3.00 MiB allocated",
  ]);
  const over = await openReport(t, dump(POOLS, 64 * MiB));
  assert.equal(await over.text(".over > :last-child b"), "16.00 MiB over 64.00 MiB budget");
});

test("a dump that was written for a failure says so, at the top and at its heap", async (t) => {
  const Failure = { Call: "vmaCreateBuffer", Reason: "it is full", Size: 200 * MiB, Heap: 0 };
  const report = await openReport(t, dump(POOLS, 200 * MiB, { Failure }));
  assert.equal(
    await report.text("#failure"),
    "vmaCreateBuffer found no memory for 200.00 MiB in heap 0: it is full.",
  );
  assert.equal(
    await report.text(".over > :last-child b"),
    "200.00 MiB refused at 40% of 200.00 MiB budget",
  );
});

test("each block has its figures, and blocks can be sorted by them", async (t) => {
  const report = await openReport(t, SCENE);
  assert.deepEqual(await report.texts(".caption"), [
    "Block 0 16.00 MiB 6.00 MiB free, largest 4.00 MiB, 33% fragmented",
    "Block 1 16.00 MiB defragmenting empties it 15.00 MiB free, largest 15.00 MiB, 0% fragmented",
    "Block 2 8.00 MiB trimming frees it empty",
    "Dedicated 40.00 MiB 2 allocations",
    "Block 0 3.00 MiB full",
  ]);
  for (const [order, first] of [
    ["Emptiest", "Block 2"],
    ["Most fragmented", "Block 0"],
    ["Largest block", "Dedicated"],
    ["Largest free range", "Block 1"],
    ["In order", "Block 0"],
    ["Most free", "Block 1"],
  ]) {
    await report.page.selectOption("#order", order);
    assert.equal((await report.texts(".caption b"))[0], first, order);
  }
  assert.equal(await report.nameAt([0, 0.97]), "mesh 22");
  await report.page.press("#map", "ArrowRight");
  assert.equal(await report.text("#selection h3"), "mesh 22");
});

test("blocks are coloured by kind, in light and in dark", async (t) => {
  const report = await openReport(t, SCENE);
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await report.page.emulateMedia({ colorScheme });
    await report.assertColour([0, 0.1], "--kind-0");
    await report.assertColour([0, 0.3], "--free");
    await report.assertColour([0, 0.5], "--kind-1");
    await report.assertColour([2, 0.5], "--free");
    await report.assertColour([3, 0.9], "--kind-1");
  }
});

test("hovering describes allocations and free ranges", async (t) => {
  const report = await openReport(t, SCENE);
  await report.point([1, 0.97]);
  assert.equal(
    await report.text("#tooltip"),
    "mesh 22 Size 1.00 MiB (1,048,576 bytes) Offset 15,728,640 Block 1 Pool Default, type 0 " +
      "Kind buffer Usage TRANSFER_DST | VERTEX_BUFFER User data 0x1234",
  );
  await report.point([0, 0.3]);
  assert.match(await report.text("#tooltip"), /^Free range Size 2\.00 MiB .* Offset 4,194,304 /);
  assert.equal(await report.nameAt([3, 0.9]), "(unnamed optimal images)");
  assert.equal(await report.nameAt([0, -0.05]), "");
});

test("an allocation thinner than a pixel can be seen and pointed at", async (t) => {
  const blocks = [[free(100 * MiB + 40 * KiB), buffer("speck", 64), free(100 * MiB)]];
  const report = await openReport(t, dump([{ blocks }]));
  await report.assertColour([0, 0.5002], "--kind-0");
  assert.equal(await report.nameAt([0, 0.5]), "speck");
});

test("the wheel zooms about the pointer, dragging pans, and Reset undoes both", async (t) => {
  const report = await openReport(t, SCENE);
  const { mouse, keyboard } = report.page;
  await report.point([0, 0.5]);
  await keyboard.down("Control");
  await mouse.wheel(0, -240);
  await keyboard.up("Control");
  await report.assertColour([0, 0.1], "--kind-1");

  await report.point([0, 0.1]);
  await mouse.down();
  await report.point([0, 0.9]);
  await mouse.up();
  assert.equal(await report.nameAt([0, 0.1]), "mesh 1");
  assert.equal(await report.nameAt([0, 0.6]), "Free range");
  assert.equal(await report.text("#selection:visible"), "");

  await report.page.click("#zoom-reset");
  assert.equal(await report.nameAt([0, 0.6]), "Albedo");
});

test("a double click selects an allocation and centres it", async (t) => {
  const report = await openReport(
    t,
    dump([{ blocks: [[free(MiB), buffer("a", 99 * KiB), free(9 * MiB)]] }]),
  );
  await report.point([0, 0.103]);
  for (const clickCount of [1, 2]) {
    await report.page.mouse.down({ clickCount });
    await report.page.mouse.up({ clickCount });
  }
  assert.equal(await report.text("#selection h3"), "a");
  assert.equal(await report.nameAt([0, 0.58]), "a");
});

test("the keys reach every allocation", async (t) => {
  const report = await openReport(t, SCENE);
  const visited = [];
  for (const key of ["Right", "Right", "Right", "Left", "Down", "Down", "Right", "Up", "Right"]) {
    await report.page.press("#map", `Arrow${key}`);
    visited.push(await report.text("#selection h3"));
  }
  const gap = "Free range";
  const expected = ["mesh 1", "Albedo", "mesh 22", "Albedo", gap, gap, "shadow map", gap];
  assert.deepEqual(visited, [...expected, "shadow map"]);
});

test("a search ignores case, dims the rest and hides blocks without a match", async (t) => {
  const report = await openReport(t, SCENE);
  await report.page.fill("#search", "IMAGE");
  assert.equal(await report.text("#matches"), "3 allocations, 46.00 MiB");
  await report.assertColour([0, 0.1], "--dimmed");
  await report.assertColour([0, 0.5], "--kind-1");
  assert.equal(await report.nameAt([1, 0.1]), "shadow map");

  await report.page.fill("#search", "mesh");
  await report.page.press("#search", "Shift+Enter");
  assert.equal(await report.text("#selection h3"), "mesh 22");

  await report.page.fill("#search", ".*");
  await report.page.press("#search", "Enter");
  assert.equal(await report.text("#matches"), "0 allocations, 0 B");
});

test("consumers are listed largest first, merged on request, and lead to the map", async (t) => {
  const report = await openReport(t, SCENE, "--merge-numbers");
  assert.deepEqual(await report.texts("#consumers li"), [
    "shadow map 32.00 MiB 59%, in 1 allocation",
    "(unnamed optimal images) 8.00 MiB 15%, in 1 allocation",
    "Albedo 6.00 MiB 11%, in 1 allocation",
    "mesh # 5.00 MiB 9%, in 2 allocations",
    "upload 3.00 MiB 6%, in 1 allocation",
  ]);
  await report.page.click("text=mesh #");
  assert.equal(await report.text("#matches"), "2 allocations, 5.00 MiB");
  await report.assertColour([0, 0.5], "--dimmed");

  await report.page.uncheck("#merge");
  assert.deepEqual((await report.texts("#consumers span")).slice(3), [
    "mesh 1",
    "upload",
    "mesh 22",
  ]);
});

test("choosing a pool scrolls the map to it", async (t) => {
  const many = Array.from({ length: 200 }, () => [buffer("filler", MiB)]);
  const last = { name: "last", blocks: [[buffer("sought", MiB)], ...many] };
  const report = await openReport(t, dump([{ blocks: many }, last]));
  await report.page.click("#pools >> text=last");
  await report.assertColour([0, 0.5], "--kind-0");
  assert.equal(await report.nameAt([0, 0.5]), "sought");
});

test("names stay text", async (t) => {
  const markup = "</script><!--<script><img src=x onerror=console.log(1)>&amp;{data}'\"\\é";
  const blocks = [[buffer(`${markup}\n\u202e`, MiB, { CustomData: markup })]];
  const report = await openReport(t, dump([{ name: markup, blocks }]));
  const shown = `${markup}\\n\\u{202e}`;
  assert.equal(await report.nameAt([0, 0.5]), shown);
  assert.equal(await report.text("#tooltip dd:last-child"), markup);
  assert.equal(await report.text("#consumers span"), shown);
  assert.equal(await report.text("#pools button"), `"${markup}", type 0`);
  assert.equal(await report.page.locator("img").count(), 0);
});

test("an allocator that holds nothing still has a page", async (t) => {
  const report = await openReport(t, dump([]));
  assert.equal(await report.nameAt([0, 0.5]), "");
  await report.page.press("#map", "ArrowRight");
  assert.equal((await report.texts("#totals > div"))[0], "Allocated 0 B 0 allocations");
});
