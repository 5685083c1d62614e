// The keys, buttons and pointer gestures that select, pin and reorder lanes.

function bindLaneControls(laneList, timeline, signal) {
  for (const lane of laneList.lanes) {
    // Selecting on pointerdown could reflow the lanes, and the click would then miss its target.
    lane.row.onclick = () => laneList.selectLane(lane);
    lane.row.onkeyup = ({ key }) => {
      if (key === "Tab") laneList.selectLane(lane);
    };
    bindLaneDragging(lane, laneList);
  }

  const findAdjacentLane = (lanes, offset) => lanes[lanes.indexOf(laneList.selectedLane) + offset];
  const findSibling = (offset) =>
    findAdjacentLane(laneList.listSiblings(laneList.selectedLane), offset);
  const revealSelection = () => {
    const { row, labelButton } = laneList.selectedLane;
    if (document.activeElement.closest(".lane")) labelButton.focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
    scrollBelowToolbars(row);
  };
  const moveSelectedLane = (offset) => {
    const sibling = findSibling(offset);
    if (sibling) laneList.moveLane(laneList.selectedLane, sibling);
    revealSelection();
  };
  const togglePin = () => laneList.togglePin(laneList.selectedLane);

  const getOffset = ({ key }) => (key === "ArrowUp" ? -1 : 1);
  const handleArrowKey = (event) => {
    if (event.shiftKey) return moveSelectedLane(getOffset(event));
    laneList.selectLane(findAdjacentLane(laneList.visibleLanes, getOffset(event)));
    revealSelection();
  };
  // The arrow keys scroll the page while the lanes are below the window, and past the end lanes.
  const isArrowKeyEnabled = (event) =>
    $("ruler").getBoundingClientRect().bottom < innerHeight &&
    (event.shiftKey || findAdjacentLane(laneList.visibleLanes, getOffset(event)) !== undefined);
  bindKeys({ ArrowUp: handleArrowKey, ArrowDown: handleArrowKey }, signal, isArrowKeyEnabled);
  bindKeys({ k: togglePin }, signal);
  $("pin").onclick = togglePin;
  $("move-up").onclick = () => moveSelectedLane(-1);
  $("move-down").onclick = () => moveSelectedLane(1);

  timeline.subscribe(() => {
    setText($("pin"), laneList.isPinned(laneList.selectedLane) ? "Unpin" : "Pin");
    $("move-up").ariaDisabled = !findSibling(-1);
    $("move-down").ariaDisabled = !findSibling(1);
  });
}

/** Dragging a lane's label moves the lane. A touch scrolls instead, which cancels the drag. */
function bindLaneDragging(lane, laneList) {
  const { labelButton } = lane;
  let dropTarget = null;
  const setDropTarget = (target) => {
    dropTarget?.row.classList.remove("drop-target");
    dropTarget = target && laneList.canMoveLane(lane, target) ? target : null;
    dropTarget?.row.classList.add("drop-target");
  };
  labelButton.onpointerdown = ({ pointerId }) => labelButton.setPointerCapture(pointerId);
  labelButton.onpointermove = ({ pointerId, pointerType, clientX, clientY }) => {
    if (pointerType === "touch" || !labelButton.hasPointerCapture(pointerId)) return;
    const hoveredRow = document.elementFromPoint(clientX, clientY)?.closest(".lane");
    setDropTarget(laneList.lanes.find(({ row }) => row === hoveredRow));
  };
  labelButton.onpointercancel = () => setDropTarget(null);
  labelButton.onpointerup = () => {
    if (!dropTarget) return;
    laneList.moveLane(lane, dropTarget);
    laneList.selectLane(lane);
    setDropTarget(null);
  };
}
