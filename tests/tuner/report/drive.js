// Uses the page as a person would, and writes what it sees into the page.
{
  const seen = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (selector) => all(selector).map((node) => node.textContent).join("|");
  const click = (node) => node.dispatchEvent(new MouseEvent("click", {bubbles: true}));
  const sizeOf = (row) => `m=${row.cells[0].textContent.match(/ (\d+)x/)[1]}`;
  const rowOf = (m) => all(".problem").find((row) => sizeOf(row) === `m=${m}`);
  const cellsOf = (row) => [...row.cells].map((cell) => cell.textContent).join("|");
  const sortBy = (heading) => {
    click(all("#problems > thead button").find((button) => button.textContent === heading));
    return sizeOf(all(".problem")[0]);
  };
  const enter = (id, value) => {
    const control = document.getElementById(id);
    control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
  };
  const tried = (id, value, usual) => {
    enter(id, value);
    const cautions = document.getElementById("caution").hidden && id === "show";
    const result = `${value}: ${text("#position")}${cautions ? ", no caution" : ""}`;
    enter(id, usual);
    return result;
  };

  seen.push(text("#summary"));
  seen.push(`points ${all("circle.point.measured").length} ${all("path.point.estimated").length}, ` +
            `rows ${text("#position")}`);
  const slowest = sortBy("Time, µs"), fastest = sortBy("Time, µs");
  seen.push(`first ${cellsOf(rowOf(1))}`, `second ${cellsOf(rowOf(2))}`);
  click(rowOf(1));
  seen.push(`details ${text(".details h2")}|${text(".details tbody td:nth-child(3)")}|` +
            text(".details td.failed"));
  const images = document.images.length;
  seen.push(`slowest ${slowest}, fastest ${fastest}`);
  seen.push([tried("search", "m=7", ""), tried("type", "fp16", "all"),
             tried("show", "measured", "all")].join("; "));
  seen.push(tried("search", "(", ""));
  click(all(".point").reduce((a, b) => a.problem.winner.time > b.problem.winner.time ? a : b));
  seen.push(`point opens ${sizeOf(all(".problem.open")[0])} on ${text("#position")}`);
  seen.push(`images ${images}`);

  const output = document.createElement("pre");
  output.textContent = seen.map((line) => `\nseen: ${line}`).join("") + "\n";
  document.body.append(output);
}
