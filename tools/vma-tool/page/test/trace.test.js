// The page of a trace: its charts, picking a moment, and comparing two.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { openReport } from "./browser.js";
import { MiB } from "./dumps.js";

/**
 * The lines that create, name and bind a buffer. Sizes are in MiB.
 * @param {number} id
 * @param {string} name
 * @param {number} size
 * @param {number} memory
 * @param {number} offset
 */
function buffer(id, name, size, memory, offset) {
  const bytes = size * MiB;
  return [
    `B ${id} ${bytes} 16 ${bytes} 128 0`,
    `N ${id} ${name}`,
    `b ${id} ${memory} ${offset * MiB}`,
  ];
}

/**
 * Ten seconds at 50 frames a second. A level is loaded in a long frame and unloaded, but for a leak.
 * @type {Record<number, string[]>} By millisecond.
 */
const EVENTS = {
  0: [`U 0 ${100 * MiB} ${2 * MiB}`],
  1000: [`A 1 ${16 * MiB} 0 0`, ...buffer(1, "menu", 4, 1, 0)],
  3990: [
    `A 2 ${64 * MiB} 0 0`,
    ...buffer(2, "level/terrain", 32, 2, 0),
    ...buffer(3, "level/fog", 16, 2, 24),
    ...buffer(4, "level/leak", 2, 1, 4),
    "D 1",
  ],
  // This lasts for no time at all.
  5000: [`A 3 ${20 * MiB} 0 1`, ...buffer(5, "spike", 20, 3, 0), "D 5", "F 3"],
  6000: [`X ${200 * MiB} 0 -2`],
  8000: ["D 2", "D 3", "F 2"],
  9000: buffer(6, "late leak", 1, 1, 8),
  10000: ["E"],
};
const LINES = ["vma-trace 1", "device 1 64 4096 Test GPU", `heap ${128 * MiB} 1`, "type 0 1"];
for (let time = 0; time <= 10_000; time += 10) {
  const presents = time % 20 === 0 && (time <= 3800 || time >= 4000);
  for (const event of [...(presents ? ["P"] : []), ...(EVENTS[time] ?? [])]) {
    LINES.push(`${time * 1000} 0 ${event}`);
  }
}
const TRACE = `${LINES.join("\n")}\n`;

test("a trace opens at its peak, however brief, with aliased bytes counted once", async (t) => {
  const report = await openReport(t, TRACE);
  assert.equal(await report.text("#picked"), "At 5.000 s (frame 242)");
  assert.equal(
    await report.text(".chart-title"),
    "Heap 0 DEVICE_LOCAL, peak 100.00 MiB 62.00 MiB live, 100.00 MiB held, 2.00 MiB used of 100.00 MiB budget",
  );
  assert.equal((await report.texts("#totals > div"))[0], "Live 62.00 MiB 4 allocations");
  assert.deepEqual(await report.texts(".caption b"), ["Block 1", "Block 2", "Dedicated"]);
  await report.point([1, 0.55]);
  assert.match(await report.text("#tooltip"), /^level\/fog Size 16\.00 MiB .* Aliased 8\.00 MiB/);
});

test("the chart draws live, held and budget to one scale", async (t) => {
  const { page } = await openReport(t, TRACE);
  /** @type {(seconds: number, mib: number) => Promise<string>} */
  const pathsAt = (seconds, mib) =>
    page.evaluate(
      (point) => {
        const paths = [...(document.querySelector("svg")?.querySelectorAll("path") ?? [])];
        /** @param {SVGPathElement} path */
        const covers = (path) => {
          const { y, height } = path.getBBox();
          return height === 0 ? Math.abs(y - point.y) < 1 : path.isPointInFill(point);
        };
        return paths
          .filter(covers)
          .map((path) => path.classList.value)
          .join();
      },
      { x: 400 * seconds, y: 200 * (1 - mib / 104) },
    );
  assert.equal(await pathsAt(2, 3), "held,live");
  assert.equal(await pathsAt(2, 5), "held");
  assert.equal(await pathsAt(2, 17), "");
  assert.equal(await pathsAt(7, 41), "held,live");
  assert.equal(await pathsAt(7, 79), "held");
  assert.equal(await pathsAt(7, 100), "budget");
});

test("a click shows a moment's map and consumers, and keeps the search", async (t) => {
  const report = await openReport(t, TRACE);
  await report.page.fill("#search", "menu");
  await report.pick(".chart:not(.marks)", 0.2);
  assert.equal(await report.text("#matches"), "1 allocation, 4.00 MiB");
  assert.equal(await report.text("#consumers li"), "menu 4.00 MiB 100%, in 1 allocation");
  assert.equal(await report.nameAt([0, 0.1]), "menu");
  assert.equal(await report.text("#changes-section:visible"), "");

  await report.page.fill("#search", "");
  await report.pick(".chart:not(.marks)", 0.501);
  assert.equal(await report.text("#consumers li:last-child span"), "spike");
  await report.pick(".chart:not(.marks)", 0.52);
  assert.deepEqual(await report.texts(".caption b"), ["Block 1", "Block 2"]);
});

for (const width of [1400, 380]) {
  test(`a drag shows what grew and what was never freed, ${width} pixels wide`, async (t) => {
    const report = await openReport(t, TRACE);
    await report.page.setViewportSize({ width, height: 800 });
    await report.pick(".chart:not(.marks)", 0.7, 0.2);
    assert.equal(await report.text("#grew-total"), "+38.00 MiB live, +64.00 MiB held");
    assert.deepEqual(await report.texts("#grew li"), [
      "level/ +42.00 MiB +3 allocations",
      "menu −4.00 MiB −1 allocation",
    ]);
    assert.equal(await report.text("#kept-total"), "2.00 MiB in 1 allocation; 0 B in 0 blocks");
    await report.page.click("#kept >> text=level/leak");
    assert.equal(await report.text("#matches"), "1 allocation, 2.00 MiB");
    assert.equal(await report.page.evaluate(() => document.body.scrollWidth), width);
  });
}

test("slow frames and failures are marked, and lead to their moments", async (t) => {
  const report = await openReport(t, TRACE);
  assert.deepEqual((await report.texts("#timeline-section .legend li")).slice(3), [
    "1 slow frame",
    "1 failure",
  ]);
  await report.pick(".marks", 0.39);
  assert.equal(await report.text("#picked"), "From 3.800 s (frame 191) to 4.000 s (frame 192)");
  assert.equal(
    await report.text("#picked-mark"),
    "At 4.000 s, frame 192 took 200.0 ms instead of 20.0, and allocated 64.00 MiB in 1 block",
  );
  const failure =
    "At 6.000 s, vkAllocateMemory returned ERROR_OUT_OF_DEVICE_MEMORY for 200.00 MiB in heap 0 (memory type 0)";
  await report.page.selectOption("#landmarks", failure);
  assert.equal(await report.text("#picked-mark"), failure);
  assert.equal(await report.text("#changes-section:visible"), "");
});

test("the keys pick and compare moments", async (t) => {
  const report = await openReport(t, TRACE);
  await report.page.press("#timeline", "ArrowRight");
  assert.equal((await report.texts("#totals b"))[0], "42.00 MiB");
  for (const key of ["Home", "Shift+End"]) await report.page.press("#timeline", key);
  assert.deepEqual(await report.texts("#kept span"), ["level/leak", "late leak"]);
  assert.equal(await report.text("#kept-total"), "3.00 MiB in 2 allocations; 16.00 MiB in 1 block");
  await report.page.press("#timeline", "Escape");
  assert.equal(await report.text("#picked"), "At 10.000 s (frame 492)");
});

test("a trace without events has a page, which says that it is cut short", async (t) => {
  const report = await openReport(t, "vma-trace 1\n");
  await report.page.press("#timeline", "ArrowRight");
  assert.match(await report.text("#caveat"), /cut short/);
  assert.equal((await report.texts("#totals > div"))[0], "Live 0 B 0 allocations");
});

test("in a real program's trace, the map of each moment agrees with the charts", async (t) => {
  const trace = readFileSync(
    new URL("../../../../benches/traces/qtquick.trace.xz", import.meta.url),
  );
  const report = await openReport(t, trace);
  for (const fraction of [0.3, 0.5, 0.85]) {
    await report.pick(".chart >> nth=0", fraction);
    const charted = (await report.texts(".readout")).map((text) => text.split(" live")[0]);
    // Each heap that this program uses has one memory type in use.
    assert.deepEqual(await report.texts("#pools td:nth-child(4)"), charted);
    assert.equal(charted.length, 3);
  }
});
