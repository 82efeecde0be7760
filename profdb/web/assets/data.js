// Where the figures come from: a file holds them all, and a live page asks its server.

const DATA = JSON.parse(document.getElementById("data").textContent);
const IS_LIVE = "version" in DATA;
const answers = new Map();

// Its message is for the reader.
class Unavailable extends Error {}

const runNamed = (name) => DATA.runs.find((run) => run.run === name);

// A table comes by column.
function rowsOf({ columns }) {
  const names = Object.keys(columns);
  return (columns[names[0]] ?? []).map((_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]])));
}

async function fetched(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Unavailable(options?.signal?.aborted ? "The query was cancelled." : "The server does not answer. Start `profdb serve` again.");
  });
  const content = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (!response.ok) throw new Unavailable(content.error);
  return content;
}

function unavailable(message) {
  throw new Unavailable(message);
}

const heldComparison = (sides) => DATA.comparisons.find((each) => ["base", "new", "metric"].every((key) => each[key] === sides[key]));
const canCompare = (sides) => IS_LIVE || Boolean(heldComparison(sides));

const IN_THE_FILE = {
  figures: () => DATA.figures,
  histories: () => DATA.histories,
  details: ({ run }) =>
    DATA.details.find(([name]) => name === run)?.[1] ??
    unavailable(`This file has the details of the latest ${counted(DATA.details.length, "run")}. The others need \`profdb serve\`.`),
  comparison: (asked) =>
    heldComparison(asked) ??
    unavailable("This file does not hold that comparison. It needs `profdb serve`, or `profdb html --diff BASE NEW`."),
  names: () => DATA.names,
  timeline: ({ run, base }) =>
    DATA.timelines.find((each) => each.run === run && each.base == base) ??
    unavailable(runNamed(run)?.has_timeline ? "This file holds the steps of only its latest runs and first comparisons. The others need `profdb serve`." : `Run ${run} has no timeline.`),
  trend: () => unavailable("Following a layer or an op over the runs needs `profdb serve`, or `profdb trend`."),
};

const hasFailedPart = (answer) => Boolean(answer?.failed) || Object.values(answer ?? {}).some((part) => part?.failed);

async function load(part, asked = {}) {
  if (!IS_LIVE) return IN_THE_FILE[part](asked);
  const path = urlOf(part, asked).slice(1);
  if (!answers.has(path)) {
    // What failed, in whole or in part, is asked for again.
    answers.set(path, fetched(path));
    answers.get(path).then((answer) => hasFailedPart(answer) && answers.delete(path), () => answers.delete(path));
  }
  return answers.get(path);
}

// For a part that the rest of a screen can do without.
const loadOrSay = (part, asked) => load(part, asked).catch((error) => (error instanceof Unavailable ? { failed: error.message } : Promise.reject(error)));

// Whether the store has changed. If so, DATA has its new runs.
async function caughtUp() {
  if ((await fetched("version")) === DATA.version) return false;
  Object.assign(DATA, await fetched("outline"));
  answers.clear();
  return true;
}
