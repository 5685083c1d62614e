// Playback controls: play and pause, single steps, and jumps to mistakes, updates and epochs.

// Hidden tabs get no animation frames. This cap prevents a jump when a tab becomes visible again.
const MAX_FRAME_INTERVAL_MS = 200;

function showPlayer(run, signal) {
  const { timeline } = run;
  const isAtEnd = () => timeline.toPosition() >= timeline.lastPosition;
  const findNextTime = (times) => times[bisectRight(times, timeline.cursor)];
  const findPreviousTime = (times) => times[bisectRight(times, timeline.cursor - 0.5) - 1];
  const seekIfDefined = (time) => Number.isFinite(time) && timeline.seek(time);

  let frameId = null;
  const pausePlayback = () => {
    cancelAnimationFrame(frameId);
    frameId = null;
    $("play").textContent = "Play";
    $("narration").ariaLive = "polite";
  };
  const startPlayback = () => {
    if (isAtEnd()) timeline.seek(timeline.start);
    let pendingCycles = 0;
    let previousFrameTime = performance.now();
    const advanceFrame = (frameTime) => {
      const elapsedMs = clamp(frameTime - previousFrameTime, 0, MAX_FRAME_INTERVAL_MS);
      pendingCycles += (elapsedMs / 1000) * $("speed").value;
      previousFrameTime = frameTime;
      if (pendingCycles >= 1) timeline.stepCycles(Math.floor(pendingCycles));
      pendingCycles %= 1;
      seekIfDefined(timeline.findGap()?.[1]);
      if (isAtEnd()) pausePlayback();
      else frameId = requestAnimationFrame(advanceFrame);
    };
    frameId = requestAnimationFrame(advanceFrame);
    $("play").textContent = "Pause";
    $("narration").ariaLive = "off";
  };
  const togglePlayback = () => (frameId === null ? startPlayback() : pausePlayback());
  const wrapWithPause = (handler) => (event) => {
    pausePlayback();
    handler(event);
  };
  signal.addEventListener("abort", pausePlayback);

  const seekDivergence = wrapWithPause(() => seekIfDefined(timeline.markerTime));
  bindKeys({ " ": togglePlayback, d: seekDivergence }, signal);
  const eventTimes = {
    mistake: run.mistakeTimes,
    update: run.updateTimes,
    epoch: run.epochStartTimes,
  };
  for (const [name, times] of Object.entries(eventTimes)) {
    const seekEvent = wrapWithPause((event) => {
      seekIfDefined(event.shiftKey ? findPreviousTime(times) : findNextTime(times));
    });
    bindKeys({ [name[0]]: seekEvent }, signal);
    $(`to-${name}`).onclick = seekEvent;
    timeline.subscribe(() => ($(`to-${name}`).ariaDisabled = findNextTime(times) === undefined));
  }
  $("to-update").hidden = !run.rule.margin;
  $("to-divergence").onclick = seekDivergence;
  $("to-divergence").ariaDisabled = timeline.markerTime === null;
  $("play").onclick = togglePlayback;
  $("back").onclick = wrapWithPause(() => timeline.stepCycles(-1));
  $("forward").onclick = wrapWithPause(() => timeline.stepCycles(1));

  const [min, max] = [timeline.toPosition(timeline.start), timeline.lastPosition];
  // A network takes many cycles for each sample.
  const fastestSpeed = run.network ? 600 : 60;
  $("speed").value = max - min <= 100 ? 2 : max - min <= 1000 ? 10 : fastestSpeed;
  Object.assign($("slider"), { min, max });
  $("slider").oninput = wrapWithPause(() =>
    timeline.seek(timeline.toTime($("slider").valueAsNumber)),
  );
  timeline.subscribe(() => {
    const cycle = Math.floor(timeline.toPosition());
    const counters = timeline.isCursorHidden
      ? { epoch: run.epochTimeline.cursor }
      : { cycle, step: run.readValue("codes.step"), epoch: run.readValue("codes.epoch") };
    $("position").value = Object.entries(counters)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => `${name} ${formatGrouped(value)}`)
      .join(" · ");
    $("slider").value = cycle;
  });
}
