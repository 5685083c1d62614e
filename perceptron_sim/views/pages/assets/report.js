// Entry point of the page that `--report` writes. It shows one training run at a time.

const runs = await Promise.all(pageData.map(TrainingRun.fromData));
const runButtons = runs.map((run) => createHtml("button", {}, run.title));
let currentRun = null;
let runController = null; // aborted to remove the listeners of the previous run

function showRun(run) {
  if (run === currentRun) return;
  urlState.setValues({ run: runs.indexOf(run) });
  currentRun = run;
  runController?.abort();
  runController = new AbortController();
  const { signal } = runController;
  run.timeline.listeners = [];

  runButtons.forEach((button, index) => (button.ariaPressed = runs[index] === run));
  $("title").textContent = `Learning ${run.title}`;
  $("summary").textContent = run.summary;
  $("settings").textContent = run.settings.join(" · ");
  showNotes(run.notes);
  showDivergence(run);
  showPlayer(run, signal);
  showDatapathCard(run);
  showDecisionPlane(run, signal);
  showCharts(run, signal);
  const hasCursor = urlState.parameters.has("cursor");
  showViewer(run.timeline, signal);
  // The core loads a network's initial weights before its first decision.
  if (run.network && !hasCursor) run.timeline.seek(run.decisionTimes[0] ?? run.timeline.start);
}

function showDivergence({ divergence, timeline }) {
  $("divergence").hidden = !divergence;
  $("divergence-key").hidden = timeline.markerTime === null;
  if (!divergence) return;
  const { step, cycle, cause, explanation } = divergence;
  const timing = cycle === null ? "outside the traced cycles" : `in cycle ${formatGrouped(cycle)}`;
  $("divergence-title").textContent = `First divergence: ${cause}`;
  $("divergence-text").textContent = `At step ${formatGrouped(step)}, ${timing}, ${explanation}.`;
  timeline.subscribe(() => {
    $("divergence").classList.toggle("current", timeline.readTime === timeline.markerTime);
  });
}

runButtons.forEach((button, index) => {
  button.onclick = () => {
    if (runs[index] === currentRun) return;
    // Times are specific to a run. The filter, the lane order and the radixes carry over.
    urlState.setValues({ cursor: null, left: null, length: null, marker: null });
    showRun(runs[index]);
  };
});
$("runs").replaceChildren(...runButtons);
$("runs").hidden = runs.length === 1;

// A click or tap on a truncated name or a rounded number shows it in full, until the next input.
addEventListener("click", ({ target }) => {
  if (target === $("tooltip")) return;
  setText($("tooltip"), target.closest("[data-tooltip]")?.dataset.tooltip ?? "");
});
addEventListener("keydown", () => setText($("tooltip"), ""));

// The viewer's toolbar sticks below the player, whose height depends on line wrapping.
new ResizeObserver(() => {
  const isSticky = getComputedStyle($("player")).position === "sticky";
  $("viewer").style.setProperty("--sticky-offset", `${isSticky ? $("player").offsetHeight : 0}px`);
}).observe($("player"));

const showRunFromUrl = () => showRun(runs[urlState.getNumber("run", 0)] ?? runs[0]);
urlState.subscribe(showRunFromUrl);
showRunFromUrl();
