// What opens under a problem's row: its candidates and its failures.

// An instance's string, with the fields that differ from the winner's marked.
function instanceText(record, winner) {
  const usual = new Set((winner ?? record).instance.split(":"));
  return html("code", {}, record.instance.split(":").flatMap((field, i) =>
    [i ? ":" : "", html("wbr"), usual.has(field) ? field : html("mark", {}, field)]));
}

// A column is [heading, class, a function from a record to its cell].
function recordTable(records, columns) {
  return html("table", {},
    html("thead", {}, html("tr", {}, columns.map(
      ([heading, style]) => html("th", {class: style}, heading)))),
    html("tbody", {}, records.map((record) => html("tr", {}, columns.map(
      ([, style, cell]) => html("td", {class: style}, cell(record)))))));
}

// An estimate is never set against a measurement.
function slowdown(record, winner) {
  if (record.winner) return html("b", {}, "winner");
  const comparable = winner?.time > 0 && winner.measured === record.measured;
  return comparable ? timed(record, `${(record.time / winner.time).toFixed(2)}×`) : "";
}

function problemDetails({key, winner, candidates, failures}) {
  const parts = [html("p", {}, html("code", {}, key))];
  const instance = ["Instance", "wraps", (record) => instanceText(record, winner)];
  if (winner)
    parts.push(html("p", {class: "faint"}, winner.run.split("|").filter(Boolean).join(" · ")));
  if (candidates.length > 0)
    parts.push(html("h2", {}, counted(candidates.length, "candidate")), recordTable(candidates, [
      ["Time, µs", "number", (record) => timed(record, figure(record.time))],
      ["Spread", "number", (record) => record.measured ? `± ${figure(record.spread)}` : ""],
      ["To winner", "number", (record) => slowdown(record, winner)],
      ["Basis", "", (record) => html("span", {class: record.basis}, record.basis)],
      ["Verified", "", (record) => record.verified + (record.general ? ", any sizes" : "")],
      ["Workspace, B", "number", (record) => whole(record.workspace)],
      instance]));
  if (failures.length > 0)
    parts.push(html("h2", {}, counted(failures.length, "failure")), recordTable(failures, [
      ["Cause", "wraps failed", (record) => record.failure], instance]));
  return parts;
}
