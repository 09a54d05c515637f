// Unpacks the report and starts the page.

import { byId } from "#dom";
import { Explorer } from "#explorer";
import { Model } from "#model";
import { Names } from "#names";
import { showHeading } from "#overview";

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
const explorer = new Explorer(new Model(report, Names.of(report)));
explorer.show(explorer.model);
byId("main").ariaBusy = "false";
