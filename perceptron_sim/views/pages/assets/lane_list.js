// The arrangement of the lanes: their order, pins, visibility and selection.

const MAX_STICKY_PINNED_FRACTION = 0.4; // of the window height; more would cover the other lanes

/**
 * The lanes of one timeline. Each is either pinned above all scopes, or in its scope's element.
 *
 * A lane's `key` identifies it in the URL. It is the track's path, numbered if it is not unique.
 */
class LaneList {
  pinnedLanes = [];

  constructor(timeline) {
    this.timeline = timeline;
    this.lanes = timeline.tracks.map((track) => createLane(track, timeline));
    for (const [path, lanes] of Map.groupBy(this.lanes, ({ track }) => track.path)) {
      lanes.forEach((lane, index) => (lane.key = index ? `${path} ${index + 1}` : path));
    }
    this.laneByKey = new Map(this.lanes.map((lane) => [lane.key, lane]));
    this.matchedTracks = new Set(timeline.tracks);
    this.selectedLane = this.lanes[0];
    this.scopes = [...Map.groupBy(this.lanes, ({ track }) => track.scope)].map(([name, lanes]) => {
      const heading = createHtml("summary", {}, name || "(top)");
      const body = createHtml("div");
      const element = createHtml("details", { open: "" }, heading, body);
      const scope = { element, body, defaultOrder: lanes, order: [...lanes] };
      for (const lane of lanes) lane.scope = scope;
      return scope;
    });
    $("lanes").replaceChildren(...this.scopes.map(({ element }) => element));
    $("pinned").replaceChildren();
  }

  /** The lanes that are neither filtered out nor in a collapsed scope, from top to bottom. */
  get visibleLanes() {
    const expandedScopes = this.scopes.filter(({ element }) => element.open);
    return [...this.pinnedLanes, ...expandedScopes.flatMap((scope) => this.listMatches(scope))];
  }

  /** For each scope, the shortest prefix of its order after which the default order applies. */
  get reorderedLanes() {
    return this.scopes.flatMap(({ order, defaultOrder }) => {
      const indices = new Map(defaultOrder.map((lane, index) => [lane, index]));
      const isInversion = (lane, index) => indices.get(lane) > indices.get(order[index + 1]);
      return order.slice(0, order.findLastIndex(isInversion) + 1);
    });
  }

  isPinned(lane) {
    return this.pinnedLanes.includes(lane);
  }

  /** Return the unpinned lanes of `scope` that pass the filter. */
  listMatches(scope) {
    return scope.order.filter((lane) => !this.isPinned(lane) && this.matchedTracks.has(lane.track));
  }

  /** Return the lanes among which `lane` can move, including itself. */
  listSiblings(lane) {
    return this.isPinned(lane) ? this.pinnedLanes : this.listMatches(lane.scope);
  }

  selectLane(lane) {
    this.selectedLane.row.classList.remove("selected");
    this.selectedLane = lane;
    lane.row.classList.add("selected");
    this.timeline.notifyListeners();
  }

  /** Hide the unpinned lanes whose tracks are not in the set `tracks`. */
  showTracks(tracks) {
    this.matchedTracks = tracks;
    this.updateRows();
  }

  /** Restore the pins and the order from the values of `pinnedLanes` and `reorderedLanes`. */
  setArrangement(pinnedLanes, reorderedLanes) {
    this.pinnedLanes = [...new Set(pinnedLanes)];
    for (const scope of this.scopes) {
      const prefix = reorderedLanes.filter((lane) => lane.scope === scope);
      scope.order = [...new Set([...prefix, ...scope.defaultOrder])];
    }
    this.updateRows();
  }

  togglePin(lane) {
    const otherLanes = this.pinnedLanes.filter((other) => other !== lane);
    this.pinnedLanes = this.isPinned(lane) ? otherLanes : [...otherLanes, lane];
    this.updateRows();
  }

  /** A lane can move within its scope, and to a pinned lane. */
  canMoveLane(lane, target) {
    return target !== lane && (this.isPinned(target) || this.listSiblings(lane).includes(target));
  }

  /** Move `lane` to the index of `target`. If `target` is pinned, this pins `lane`. */
  moveLane(lane, target) {
    const order = this.isPinned(target) ? this.pinnedLanes : lane.scope.order;
    const targetIndex = order.indexOf(target);
    if (order.includes(lane)) order.splice(order.indexOf(lane), 1);
    order.splice(targetIndex, 0, lane);
    this.updateRows();
  }

  /** Apply the arrangement to the DOM. If that hides the selected lane, select the first one. */
  updateRows() {
    const { activeElement } = document;
    for (const lane of this.lanes) {
      const { row, nameText, track } = lane;
      const isPinned = this.isPinned(lane);
      row.hidden = !isPinned && !this.matchedTracks.has(track);
      // A pinned lane has no scope heading, so its name includes the innermost scope.
      const scopeName = isPinned ? track.scope.split(".").at(-1) : "";
      setText(nameText, scopeName ? `${scopeName}.${track.name}` : track.name);
    }
    arrangeRows($("pinned"), this.pinnedLanes);
    for (const scope of this.scopes) {
      const unpinnedLanes = scope.order.filter((lane) => !this.isPinned(lane));
      arrangeRows(scope.body, unpinnedLanes);
      scope.element.hidden = unpinnedLanes.every(({ row }) => row.hidden);
    }
    activeElement?.focus({ preventScroll: true }); // moving a row blurs its buttons
    const canStick = $("pinned").offsetHeight <= MAX_STICKY_PINNED_FRACTION * innerHeight;
    $("viewer-toolbar").classList.toggle("sticky", canStick);
    const { selectedLane } = this;
    this.selectLane(
      selectedLane.row.hidden ? (this.visibleLanes[0] ?? selectedLane) : selectedLane,
    );
  }
}

/** Make the rows of `lanes` the children of `parent`, and move only those that are out of order. */
function arrangeRows(parent, lanes) {
  const rows = new Set(lanes.map(({ row }) => row));
  for (const child of [...parent.children]) if (!rows.has(child)) child.remove();
  let nextChild = parent.firstElementChild;
  for (const row of rows) {
    if (row === nextChild) nextChild = row.nextElementSibling;
    else parent.insertBefore(row, nextChild);
  }
}
