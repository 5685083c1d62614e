// Decoder for the chunks that column_packing.py encodes.

/** For each of the sorted `times`, return the index of the last of `starts` that is <= it. */
function findLatestIndices(starts, times) {
  const indices = new Float64Array(times.length);
  for (let index = 0, latest = 0; index < times.length; index++) {
    while (latest + 1 < starts.length && starts[latest + 1] <= times[index]) latest++;
    indices[index] = latest;
  }
  return indices;
}

/** Expand a one-element `column` to `length` elements. */
const broadcastColumn = (column, length) =>
  column.length === length ? column : new Float64Array(length).fill(column[0]);

// Explicit loops are faster than map(), and these process tens of millions of values on page load.
const COLUMN_OPERATIONS = {
  decodeIntegers([length, minimum], bytes) {
    const values = new Float64Array(length).fill(minimum);
    for (let offset = 0, scale = 1; offset < bytes.length; scale *= 256) {
      for (let index = 0; index < length; index++) values[index] += scale * bytes[offset++];
    }
    return values;
  },
  decodeFloats(_, bytes) {
    const interleaved = new Uint8Array(bytes.length);
    for (let plane = 0, offset = 0; plane < 8; plane++) {
      for (let index = plane; index < bytes.length; index += 8)
        interleaved[index] = bytes[offset++];
    }
    return new Float64Array(interleaved.buffer);
  },
  take([table, indices]) {
    const values = new Float64Array(indices.length);
    for (let index = 0; index < values.length; index++) values[index] = table[indices[index]];
    return values;
  },
  replaceFirst: ([values, [first]]) => values.slice().fill(first, 0, 1),
  cumsum([deltas]) {
    const totals = deltas.slice();
    for (let index = 1; index < totals.length; index++) totals[index] += totals[index - 1];
    return totals;
  },
  add([left, right]) {
    const sums = broadcastColumn(right, left.length).slice();
    for (let index = 0; index < left.length; index++) sums[index] += left[index];
    return sums;
  },
  multiply([left, right]) {
    const products = broadcastColumn(right, left.length).slice();
    for (let index = 0; index < left.length; index++) products[index] *= left[index];
    return products;
  },
  divide([dividends, [divisor]]) {
    const quotients = dividends.slice();
    for (let index = 0; index < quotients.length; index++) quotients[index] /= divisor;
    return quotients;
  },
  findLatestIndices: ([starts, times]) => findLatestIndices(starts, times),
};

/** Decode a base64 `chunk` and decompress it. */
async function inflateChunk(chunk) {
  const binary = atob(chunk);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Yield the data of each of one ChunkPacker's `chunks`, with a Float64Array for each column. */
async function* unpackChunks(chunks) {
  const definitions = []; // a chunk may refer to the columns of earlier chunks
  for (const chunk of chunks) {
    const bytes = await inflateChunk(chunk);
    let offset = bytes.indexOf("\n".charCodeAt(0)) + 1;
    const [newDefinitions, body] = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
    for (const [operation, operands, parameters, size] of newDefinitions) {
      const payload = bytes.subarray(offset, offset + size);
      definitions.push({ operation, operands, parameters, payload });
      offset += size;
    }
    const cache = [];
    const evaluateColumn = (id) => {
      const { operation, operands, parameters, payload } = definitions[id];
      cache[id] ??= COLUMN_OPERATIONS[operation](
        [...operands.map(evaluateColumn), ...parameters],
        payload,
      );
      return cache[id];
    };
    yield JSON.parse(body, (_, value) =>
      value?.column === undefined ? value : evaluateColumn(value.column),
    );
  }
}
