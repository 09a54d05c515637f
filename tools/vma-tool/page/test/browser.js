// Writes a report with the real program, and drives it in headless Chromium as a user would.
//
//   VMA_TOOL   the program
//   CHROMIUM   the browser

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */

const { VMA_TOOL, CHROMIUM } = process.env;
assert(VMA_TOOL && CHROMIUM, "set VMA_TOOL and CHROMIUM, or run `scripts/test page`");
const tool = VMA_TOOL;

const folder = mkdtempSync(join(tmpdir(), "vma-tool-"));
const browser = await chromium.launch({ executablePath: CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Opens the report of a dump or a trace. The test fails if the page logs an error or loads anything.
 * @param {TestContext} test
 * @param {string | Buffer} contents
 * @param {string[]} options For `vma-tool report`.
 */
export async function openReport(test, contents, ...options) {
  const [input, output] = [join(folder, "input"), join(folder, "report.html")];
  writeFileSync(input, contents);
  const start = performance.now();
  execFileSync(tool, ["report", input, "-o", output, ...options]);
  const writingTime = performance.now() - start;

  const address = pathToFileURL(output).href;
  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, offline: true });
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => {
    if (request.url() !== address && !request.url().startsWith("data:")) faults.push(request.url());
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(address);
  const report = new Report(page, writingTime, statSync(output).size);
  await report.loaded();
  return report;
}

/** A place on the map: a row among those in view, and how far across its strip. */
/** @typedef {[row: number, fraction: number]} Place */

class Report {
  /**
   * @param {Page} page
   * @param {number} writingTime The program's, in milliseconds.
   * @param {number} size The page's, in bytes.
   */
  constructor(page, writingTime, size) {
    this.size = size;
    this.page = page;
    this.writingTime = writingTime;
  }

  loaded() {
    return this.page.waitForSelector('main[aria-busy="false"]', { timeout: 120_000 });
  }

  /** Waits until the page has drawn what has changed. */
  drawn() {
    return this.page.evaluate(async () => {
      for (const _ of ["notice changes", "draw them"]) await new Promise(requestAnimationFrame);
    });
  }

  /**
   * Checks that all of an element is within the window, with nothing over its corners.
   * @param {string} selector
   */
  async assertInView(selector) {
    await this.drawn();
    const isInView = await this.page.locator(selector).evaluate((target) => {
      const { left, right, top, bottom } = target.getBoundingClientRect();
      const corners = [
        [left + 8, top + 4],
        [right - 8, bottom - 4],
      ];
      const section = target.closest("section");
      return corners.every(([x, y]) => section?.contains(document.elementFromPoint(x, y)));
    });
    assert(isInView, `${selector} is out of view`);
  }

  /**
   * The text of each match of a selector, with white space collapsed.
   * @param {string} selector
   */
  async texts(selector) {
    await this.drawn();
    const texts = await this.page.locator(selector).allInnerTexts();
    return texts.map((text) => text.replace(/\s+/g, " ").trim());
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join();
  }

  /** @param {Place} place */
  async point(place) {
    const { x, y, left, top } = await this.#locate(place);
    await this.page.mouse.move(left + x, top + y);
  }

  /**
   * Clicks on a chart of the timeline, or drags across it.
   * @param {string} chart A selector.
   * @param {number} from How far across.
   * @param {number} [to]
   */
  async pick(chart, from, to = from) {
    await this.page.locator(chart).scrollIntoViewIfNeeded();
    const box = await this.page.locator(chart).boundingBox();
    assert(box);
    const { mouse } = this.page;
    await mouse.move(box.x + from * box.width, box.y + box.height / 2);
    await mouse.down();
    await mouse.move(box.x + to * box.width, box.y + box.height / 2);
    await mouse.up();
  }

  /**
   * Runs an action, and prints how long it took until the page had drawn the result.
   * @param {TestContext} test
   * @param {string} what
   * @param {() => Promise<unknown>} action
   */
  async time(test, what, action) {
    const start = performance.now();
    await action();
    await this.drawn();
    test.diagnostic(`${what}: ${Math.round(performance.now() - start)} ms`);
  }

  /**
   * The name in the tooltip.
   * @param {Place} place
   */
  async nameAt(place) {
    await this.point(place);
    return this.text("#tooltip:visible h3");
  }

  /**
   * Checks that the canvas has the colour of one of the style sheet's variables at a place.
   * @param {Place} place
   * @param {string} variable
   */
  async assertColour(place, variable) {
    const [drawn, wanted] = await this.page.evaluate(
      ({ x, y, variable }) => {
        const probe = new OffscreenCanvas(2, 1).getContext("2d", { willReadFrequently: true });
        const canvas = document.querySelector("canvas");
        if (!probe || !canvas) throw new Error("no canvas");
        probe.drawImage(canvas, x, y, 1, 1, 0, 0, 1, 1);
        probe.fillStyle = getComputedStyle(document.body).getPropertyValue(variable);
        probe.fillRect(1, 0, 1, 1);
        return [0, 1].map((column) => probe.getImageData(column, 0, 1, 1).data.join());
      },
      { ...(await this.#locate(place)), variable },
    );
    assert.equal(drawn, wanted, `${variable} at ${place}`);
  }

  /**
   * A pixel near the strip's lower edge, clear of any name. The numbers are those of src/map.js.
   * @param {Place} place
   */
  async #locate([row, fraction]) {
    await this.drawn();
    const { left, top, width, below } = await this.page.locator("#map").evaluate((map, row) => {
      const { left, top } = map.getBoundingClientRect();
      const captions = [...map.querySelectorAll(".caption")];
      const ends = captions.map((caption) => caption.getBoundingClientRect().bottom - top);
      return { left, top, width: map.clientWidth, below: ends.filter((end) => end > 0)[row] ?? 0 };
    }, row);
    return { left, top, x: Math.floor(2 + fraction * (width - 4)), y: Math.floor(below) + 20 };
  }
}
