// Classification of samples and pixels, for the decision plane.

const REGION_ALPHA = 46; // of 255
const BOUNDARY_ALPHA = 230;
const MIN_CELL_RADIUS = 0.75; // in pixels; covers the pixel that contains a sample
const CELL_RADIUS_RATIO = 1.8; // to a sample marker's radius

/** Return each neuron's sums over `featureColumns`. A sum within rounding error of 0 becomes 0. */
function computeSums(featureColumns, layerWeights) {
  return layerWeights.map((weights) => {
    const sums = new Float64Array(featureColumns[0].length);
    const magnitudes = new Float64Array(sums.length);
    featureColumns.forEach((column, featureIndex) => {
      const weight = weights[featureIndex];
      if (!weight) return;
      for (let index = 0; index < column.length; index++) {
        const term = weight * column[index];
        sums[index] += term;
        magnitudes[index] += Math.abs(term);
      }
    });
    return sums.map((sum, index) => (Math.abs(sum) > 1e-14 * magnitudes[index] ? sum : 0));
  });
}

const floorToStep = (value, step) => Math.floor(value / step) * step;

/** Return `layerWeights` without the low bits, which the multipliers of `network` do not read. */
const truncateWeights = (layerWeights, { weightStep }) =>
  layerWeights.map((weights) => weights.map((weight) => floorToStep(weight, weightStep)));

/** Return a hidden layer's activations: exactly the core's if `isQuantized`, and else the float's. */
function computeActivations(operandColumns, layerWeights, network, isQuantized) {
  const weights = isQuantized ? truncateWeights(layerWeights, network) : layerWeights;
  return computeSums(operandColumns, weights).map((sums) =>
    sums.map((u) => {
      const h = clamp(u, 0, network.activationLimit);
      return isQuantized ? floorToStep(h, network.activationStep) : h;
    }),
  );
}

/** Return the output neurons' sums over `featureColumns`, for the `layers` of `run.readLayers`. */
function computeOutputSums({ network, plane }, featureColumns, layers, isQuantized) {
  if (!network || !plane.hasAllWeights) return computeSums(featureColumns, layers[0]);
  let columns = featureColumns;
  for (const weights of layers.slice(0, -1)) {
    columns = [featureColumns[0], ...computeActivations(columns, weights, network, isQuantized)];
  }
  const weights = layers.at(-1);
  return computeSums(columns, isQuantized ? truncateWeights(weights, network) : weights);
}

/** Return the class that the circuit gives each sample of the plane with the weights `layers`. */
function classifySamples(run, layers) {
  const sums = computeOutputSums(run, run.plane.features, layers, true);
  return classifySums(sums, run.rule.tie, new Uint8Array(run.plane.targets.length));
}

/**
 * Write the class for each index of `sums` to the zero-filled array `classes`, and return it.
 *
 * One neuron gives `tie` for a sum of 0. Among several, the lowest class index wins a tie.
 */
function classifySums(sums, tie, classes) {
  if (sums.length === 1) {
    const [u] = sums;
    for (let index = 0; index < u.length; index++) {
      classes[index] = u[index] > 0 || (u[index] === 0 && tie) ? 1 : 0;
    }
    return classes;
  }
  const maxima = sums[0].slice();
  sums.forEach((u, neuron) => {
    for (let index = 0; index < u.length; index++) {
      if (u[index] - maxima[index] <= 1e-13 * Math.abs(maxima[index])) continue;
      maxima[index] = u[index];
      classes[index] = neuron;
    }
  });
  return classes;
}

/** Classify each pixel by bilinear interpolation of `gridSums`, whose first row is the bottom. */
function classifyPixels(gridSums, gridSize, tie, { width, height }) {
  const classes = new Uint8Array(width * height);
  const scanlines = gridSums.map(() => new Float64Array(width));
  for (let row = 0; row < height; row++) {
    const gridY = (1 - (row + 0.5) / height) * (gridSize - 1);
    const [rowOffset, fractionY] = [Math.floor(gridY) * gridSize, gridY % 1];
    gridSums.forEach((grid, neuron) => {
      const scanline = scanlines[neuron];
      for (let cell = 0, column = 0; cell < gridSize - 1; cell++) {
        const index = rowOffset + cell;
        const left = grid[index] + fractionY * (grid[index + gridSize] - grid[index]);
        const right = grid[index + 1] + fractionY * (grid[index + gridSize + 1] - grid[index + 1]);
        for (; column < width; column++) {
          const fractionX = ((column + 0.5) / width) * (gridSize - 1) - cell;
          if (fractionX >= 1) break;
          scanline[column] = left + fractionX * (right - left);
        }
      }
    });
    classifySums(scanlines, tie, classes.subarray(row * width));
  }
  return classes;
}

/**
 * Give the pixels around each sample its class in `sampleClasses`, out to `maxRadius` pixels.
 *
 * Every point within half an input code rounds to the sample, so the circuit gives it that class.
 * This keeps a sample inside its region on a tie, or where interpolation misses a narrow region.
 */
function paintSampleCells(classes, { width, height }, plane, sampleClasses, maxRadius) {
  const [[minX, maxX], [minY, maxY]] = plane.axes.map(({ range }) => range);
  const [scaleX, scaleY] = [width / (maxX - minX), height / (maxY - minY)];
  const [radiusX, radiusY] = [scaleX, scaleY].map((scale) =>
    clamp((scale * plane.inputStep) / 2, MIN_CELL_RADIUS, maxRadius),
  );
  sampleClasses.forEach((sampleClass, index) => {
    const x = (plane.points[0][index] - minX) * scaleX;
    const y = (maxY - plane.points[1][index]) * scaleY;
    const lastRow = Math.min(height - 1, y + radiusY - 0.5);
    for (let row = Math.max(0, Math.ceil(y - radiusY - 0.5)); row <= lastRow; row++) {
      const halfWidth = radiusX * Math.sqrt(Math.max(0, 1 - ((row + 0.5 - y) / radiusY) ** 2));
      const [start, stop] = [x - halfWidth, x + halfWidth].map((edge) =>
        clamp(Math.round(edge), 0, width),
      );
      classes.fill(sampleClass, row * width + start, row * width + stop);
    }
  });
}

/** Convert a CSS `color` to an ImageData pixel. The canvas `context` parses the color. */
function encodePixel(context, color, alpha) {
  context.fillStyle = color;
  const channels = context.fillStyle.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  return new Uint32Array(Uint8Array.of(...channels, alpha).buffer)[0];
}

/** Fill each class's region, and draw the circuit's boundaries over the float reference's. */
function drawRegions(run, circuitWeights, floatWeights, pixelRatio) {
  const canvas = $("regions");
  canvas.width = Math.max(1, canvas.clientWidth * pixelRatio);
  canvas.height = Math.max(1, canvas.clientHeight * pixelRatio);
  const { width, height } = canvas;
  const context = canvas.getContext("2d");
  const image = context.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const { grid, gridSize } = run.plane;
  // The activations of the grid are not quantized, which would only roughen the boundary.
  const classifyPlane = (layers) =>
    classifyPixels(computeOutputSums(run, grid, layers, false), gridSize, run.rule.tie, canvas);
  const drawBoundary = (classes, color) => {
    const pixel = encodePixel(context, color, BOUNDARY_ALPHA);
    const rowStride = pixelRatio * width;
    for (let index = 0; index < classes.length; index++) {
      const right = (index % width) + pixelRatio < width ? index + pixelRatio : index;
      const below = index + rowStride < classes.length ? index + rowStride : index;
      const isBoundary = classes[index] !== classes[right] || classes[index] !== classes[below];
      if (isBoundary) pixels[index] = pixel;
    }
  };

  const theme = readTheme();
  const isTruncated = run.network && run.plane.hasAllWeights;
  const classes = classifyPlane(
    circuitWeights.map((layer) => (isTruncated ? truncateWeights(layer, run.network) : layer)),
  );
  const maxRadius = CELL_RADIUS_RATIO * getMarkerRadius(run.plane) * pixelRatio;
  paintSampleCells(classes, canvas, run.plane, classifySamples(run, circuitWeights), maxRadius);
  const classPixels = run.classes.map((_, index) =>
    encodePixel(context, getClassColor(run, index), REGION_ALPHA),
  );
  for (let index = 0; index < classes.length; index++) pixels[index] = classPixels[classes[index]];
  if (floatWeights) drawBoundary(classifyPlane(floatWeights), theme.float);
  drawBoundary(classes, theme.text);
  context.putImageData(image, 0, 0);
}
