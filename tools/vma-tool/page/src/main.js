// Unpacks the report and starts the page.

import { Changes } from "#changes";
import { byId } from "#dom";
import { Explorer } from "#explorer";
import { Model } from "#model";
import { Names } from "#names";
import { showHeading } from "#overview";
import { Timeline } from "#timeline";

/** @import { Report } from "./report.js" */

/**
 * @param {string} packed JSON, compressed with zlib and written in Base64.
 * @returns {Promise<Report>}
 */
function unpack(packed) {
  const characters = atob(packed);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

const report = await unpack(byId("data").textContent);
showHeading(report);
const explorer = new Explorer(new Model(report, Names.of(report), report.history?.fullestMoment));
if (report.history) {
  const changes = new Changes(explorer, report.history);
  new Timeline(report, report.history, ({ earlier, moment }) => {
    const model = explorer.model.at(moment);
    changes.compare(earlier, model);
    explorer.show(model);
  });
} else {
  explorer.show(explorer.model);
}
byId("main").ariaBusy = "false";
