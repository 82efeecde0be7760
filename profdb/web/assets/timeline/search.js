// Finding bars by name. `isMatch(bar)` is null while nothing is searched for.
//
// A live page looks through the whole capture, and a file through the bars that it holds.

function timelineSearch({ asked, bars, span, showSpan, changed }) {
  const input = element("input", { type: "search", value: chosen("find") ?? "", placeholder: "Find by name", ariaLabel: "Find in the timeline", spellcheck: false, autocapitalize: "off" });
  const count = soft();
  const middle = ([since, until]) => (since + until) / 2;
  // Rounding moves the middle of the span a little off that of the hit which it shows.
  const offset = (hit) => (middle(hit) - middle(span())) / (span()[1] - span()[0]);
  const moves = [
    ["‹", "Previous match", () => hits.findLast((hit) => offset(hit) < -0.001) ?? hits.at(-1)],
    ["›", "Next match", () => hits.find((hit) => offset(hit) > 0.001) ?? hits[0]],
    ["Longest", "Longest match", () => least(hits, ([since, until]) => since - until)],
  ].map(([text, ariaLabel, hit]) => element("button", { className: "plain", ariaLabel, onclick: () => showSpan(hit()) }, text));
  const search = { isMatch: null, control: element("span", { className: "finder" }, input, ...moves, count) };
  let [hits, typing, searched] = [[], null, null];

  async function find() {
    const text = (searched = input.value.trim());
    const matches = matcher(text);
    search.isMatch = text ? (bar) => barNames(bar).some(matches) : null;
    const found = text ? await hitsOf(text).catch((error) => ({ spans: [], problem: error.message })) : { spans: [] };
    if (text !== searched) return;
    hits = found.spans.toSorted((a, b) => middle(a) - middle(b));
    const cut = found.total > hits.length ? `, of which the arrows visit the ${hits.length.toLocaleString("en")} longest` : "";
    count.textContent = found.problem ?? (text && `${found.total.toLocaleString("en")} in the ${IS_LIVE ? "capture" : "step"}${cut}`);
    moves.forEach((button) => (button.hidden = !hits.length));
  }

  async function hitsOf(text) {
    if (IS_LIVE) return fetched(urlOf("hits", { ...asked, example: null, pattern: searchPattern(text) }).slice(1));
    const matches = matcher(text);
    const own = bars().filter(({ lane, name }) => ["event", "layer"].includes(lane.kind) && matches(name));
    return { spans: own.map(({ since, until }) => [since, until]), total: own.length };
  }

  function typed() {
    if (!input.isConnected) return;
    remember({ find: input.value.trim() });
    const finding = find();
    changed();
    return finding;
  }

  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(typed, TYPING_PAUSE_MS);
  };
  input.onkeydown = async (event) => {
    if (event.key !== "Enter") return;
    clearTimeout(typing);
    if (input.value.trim() !== searched || !hits.length) await typed();
    if (hits.length) moves[event.shiftKey ? 0 : 1].click();
  };
  find();
  return search;
}
