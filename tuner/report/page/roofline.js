// The chart: each winner's rate against its problem's arithmetic intensity, under the chip's roofs.

const MARGIN = {left: 62, right: 12, top: 12, bottom: 42};

const colourOf = (type) => `color: var(--${type}, var(--ink))`;

// Maps the decades that hold the values to the pixels from `start` to `end`.
function logScale(values, start, end) {
  const low = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b)) / 1.1));
  const high = Math.ceil(Math.log10(values.reduce((a, b) => Math.max(a, b)) * 1.1));
  const scale = (value) => start + (end - start) * (Math.log10(value) - low) / (high - low);
  scale.ticks = Array.from({length: high - low + 1}, (_, i) => Number(`1e${low + i}`));
  return scale;
}

function drawAxes(x, y, width, height) {
  const bottom = height - MARGIN.bottom, right = width - MARGIN.right;
  const text = (tick) => tick >= 1e6 || tick < 1e-3 ? tick.toExponential() :
                         tick < 1 ? String(tick) : whole(tick);
  return [
    ...x.ticks.flatMap((tick, i) => [
      svg("line", {class: "grid", x1: x(tick), x2: x(tick), y1: MARGIN.top, y2: bottom}),
      svg("text", {x: x(tick), y: bottom + 16,
                   "text-anchor": i + 1 < x.ticks.length ? "middle" : "end"}, text(tick))]),
    ...y.ticks.flatMap((tick) => [
      svg("line", {class: "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick)}),
      svg("text", {x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end"}, text(tick))]),
    svg("text", {x: (MARGIN.left + right) / 2, y: height - 6, "text-anchor": "middle"},
        "FLOPs per byte"),
    svg("text", {transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle"},
        "TFLOP/s")];
}

function drawRoof({type, peak, slope}, x, y) {
  const first = Math.max(x.ticks[0], y.ticks[0] / slope);
  const corners = [[first, first * slope], [peak / slope, peak], [x.ticks.at(-1), peak]];
  return svg("polyline", {class: "roof", style: colourOf(type),
                          points: corners.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")});
}

// A measurement is a filled circle, and an estimate a hollow diamond.
function drawPoint(problem, x, y, size) {
  const attributes = {class: `point ${problem.winner.basis}`, style: colourOf(problem.type)};
  const reach = 1.25 * size;
  const point = problem.winner.measured
    ? svg("circle", {...attributes, cx: x, cy: y, r: size})
    : svg("path", {...attributes,
                   d: `M${x - reach} ${y}L${x} ${y - reach}L${x + reach} ${y}L${x} ${y + reach}Z`});
  point.problem = problem;
  return point;
}

function drawLegend(roofs) {
  const known = roofs.find((roof) => roof.peak > 0);
  byId("legend").replaceChildren(
    html("span", {}, "● measured"), html("span", {}, "◇ estimated"),
    ...roofs.map(({type, peak}) => html("span", {style: colourOf(type)},
      `━ ${type}` + (peak > 0 ? `, peak ${whole(peak)} TFLOP/s` : ""))),
    html("span", {class: "faint"}, known ? `memory ${whole(known.slope * 1e3)} GB/s` : ""));
}

// Draws one chip's problems, and returns a function that rings one of them, or none.
function drawRoofline(problems) {
  const chart = byId("roofline"), {width, height} = chart.getBoundingClientRect();
  const placed = problems.filter((problem) => problem.tflops > 0)
    .sort((a, b) => a.winner.measured - b.winner.measured);
  const types = [...new Map(placed.map((problem) => [problem.type, {
    type: problem.type, peak: problem.peakFlopsPerUs / 1e6, slope: problem.peakBytesPerUs / 1e6,
  }])).values()].sort((a, b) => a.peak - b.peak);
  drawLegend(types);
  if (placed.length === 0) {
    chart.replaceChildren(svg("text", {x: "50%", y: "50%", "text-anchor": "middle"},
                              "There is no winner to draw."));
    return () => {};
  }
  const roofs = types.filter((roof) => roof.peak > 0);
  const x = logScale(placed.map((problem) => problem.intensity)
                       .concat(roofs.map((roof) => roof.peak / roof.slope)),
                     MARGIN.left, width - MARGIN.right);
  const y = logScale(placed.map((problem) => problem.tflops).concat(roofs.map((roof) => roof.peak)),
                     height - MARGIN.bottom, MARGIN.top);
  const size = placed.length > 500 ? 2.2 : 4.5;
  const ring = svg("circle", {class: "chosen"});
  chart.replaceChildren(
    ...drawAxes(x, y, width, height), ...roofs.map((roof) => drawRoof(roof, x, y)),
    svg("g", {}, placed.map(
      (problem) => drawPoint(problem, x(problem.intensity), y(problem.tflops), size))),
    ring);
  return (problem) => fill(ring, problem?.tflops > 0
    ? {cx: x(problem.intensity), cy: y(problem.tflops), r: 10} : {r: 0}, []);
}

function showTip(event) {
  const tip = byId("tip"), problem = event.target.problem;
  tip.hidden = !problem;
  if (!problem) return;
  const {winner} = problem, frame = tip.parentNode.getBoundingClientRect();
  tip.replaceChildren(
    html("div", {}, html("b", {}, problem.name ?? ""), " ", problem.label),
    timed(winner, `${figure(winner.time)} µs, ${figure(problem.tflops)} TFLOP/s, ${winner.basis}`));
  const across = event.clientX - frame.left;
  tip.style.left = `${across < frame.width / 2 ? across + 12 : across - 12 - tip.offsetWidth}px`;
  tip.style.top = `${event.clientY - frame.top + 12}px`;
}
