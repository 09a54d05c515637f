// Starts the page, and connects the search and the consumers to the map.

import { showConsumers } from "#consumers";
import { attachControls, frameSelection, select, selectNext } from "#controls";
import { byId, typedById } from "#dom";
import { bytes, counted } from "#format";
import { BlockMap } from "#map";
import { Model } from "#model";
import { showOverview } from "#overview";
import { Matches } from "#search";

const model = new Model(JSON.parse(byId("data").textContent));
const map = new BlockMap(model);
const search = typedById("search", HTMLInputElement);
const merge = typedById("merge", HTMLInputElement);

/** @param {Matches | null} matches */
function highlight(matches) {
  map.filter(matches);
  select(map, null);
  byId("matches").textContent =
    matches && `${counted(matches.count, "allocation")}, ${bytes(matches.bytes)}`;
}

function applySearch() {
  const found = search.value === "" ? null : Matches.containing(model, search.value);
  highlight(found);
  showConsumers(model, found, merge.checked, (chosen) => highlight(chosen ?? found));
}

showOverview(model.report, (pool) => {
  search.value = "";
  applySearch();
  map.scrollToPool(pool);
});
attachControls(map);
merge.checked = model.report.mergeNumbers;
merge.addEventListener("change", applySearch);
search.addEventListener("input", applySearch);
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  selectNext(map, event.shiftKey ? -1 : 1);
  frameSelection(map);
});
applySearch();
