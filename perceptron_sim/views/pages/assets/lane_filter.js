// Filtering of lanes by the patterns of `--signals`.

const RADIX_BY_SUFFIX = { ":s": "signed", ":u": "unsigned" };

/** Return the `tracks` that match `pattern` as in `--signals`, or else as a substring. */
function matchTracks(tracks, pattern) {
  const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  const source = escaped.replace(/\*+/g, ".*").replaceAll("?", ".");
  const filterTracks = (regex) => tracks.filter(({ path }) => regex.test(`.${path}.`));
  const matches = filterTracks(new RegExp(`\\.${source}\\.`, "u"));
  return matches.length ? matches : filterTracks(new RegExp(source, "iu"));
}

/**
 * Return the `tracks` that match a comma-separated `filterText`, and the unmatched patterns.
 *
 * A pattern with the suffix ":s" or ":u" also sets the radix of its buses.
 */
function selectTracks(tracks, filterText) {
  const patterns = filterText
    .split(",")
    .map((pattern) => pattern.trim())
    .filter(Boolean);
  const matchedTracks = new Set(patterns.length ? [] : tracks);
  const unmatchedPatterns = [];
  for (const pattern of patterns) {
    const radix = RADIX_BY_SUFFIX[pattern.slice(-2)];
    const matches = matchTracks(tracks, radix ? pattern.slice(0, -2) : pattern);
    if (!matches.length) unmatchedPatterns.push(pattern);
    for (const track of matches) {
      if (radix && track.width > 1) track.radixOverride = radix;
      matchedTracks.add(track);
    }
  }
  return { matchedTracks, unmatchedPatterns };
}

/** Bind the filter input, and return a function that applies its text to `laneList`. */
function bindFilter(laneList, timeline) {
  let collapsedScopes = []; // expanded for the filter, and collapsed again when it is cleared
  const applyFilter = () => {
    const filterText = $("filter").value.trim();
    const { matchedTracks, unmatchedPatterns } = selectTracks(timeline.tracks, filterText);
    const unmatched = unmatchedPatterns.map((pattern) => `“${pattern}”`);
    setText($("unmatched"), unmatched.length ? `No signal matches ${formatList(unmatched)}.` : "");
    if (filterText) collapsedScopes.push(...$("lanes").querySelectorAll("details:not([open])"));
    for (const scope of collapsedScopes) scope.open = Boolean(filterText);
    if (!filterText) collapsedScopes = [];
    laneList.showTracks(matchedTracks);
  };
  $("filter").oninput = applyFilter;
  return applyFilter;
}
