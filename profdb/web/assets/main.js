const DATA = JSON.parse(document.getElementById("data").textContent);
const RUNS = new Map(DATA.runs.map((run) => [run.run, run]));

if (DATA.histories.length) showHistory(0);
showRun(DATA.first);
if (DATA.comparisons.length) showComparison(0);
