// The page of a trace that `scripts/test record` has just recorded.
//
//   VKCUBE_TRACE   the trace

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { openReport } from "./browser.js";

test("the page shows all of vkcube's resources at the peak, and none at the end", async (t) => {
  const trace = readFileSync(process.env.VKCUBE_TRACE ?? "", "utf8");
  // vkcube binds all its resources before it destroys any.
  const binds = trace.match(/^\d+ \d+ b /gm)?.length ?? 0;
  assert(binds > 1);

  const report = await openReport(t, trace);
  assert.equal(await report.text("#caveat:visible"), "");
  assert.match((await report.texts("#totals > div"))[0], new RegExp(` ${binds} allocations$`));
  assert.match(await report.text(".chart-title"), /live, .* held/);
  assert.match(await report.nameAt([0, 0.1]), /image \d+x\d+$/);

  await report.page.press("#timeline", "End");
  assert.equal((await report.texts("#totals > div"))[0], "Live 0 B 0 allocations");
});
