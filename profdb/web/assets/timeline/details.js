// The bar that the reader chose, in full, and where to go from it.

function barDetails(bar, { panels, hasRanks, showSpan, close }) {
  const [title, ...facts] = barLines(bar);
  const { run, host, device, source, step } = panels[bar.lane.panel];
  const isCollective = hasRanks && bar.activity === "communication" && bar.id != null;
  const actions = [
    action("Zoom to it", () => showSpan([bar.since, bar.until])),
    bar.launch != null && action("Zoom to it and its launch", () => showSpan([bar.launch, bar.until])),
    isCollective && link("Stack the ranks around it", "timeline", { run, example: "collective", event: bar.id }),
    IS_LIVE && bar.lane.kind === "step" && !bar.count && link(`Open ${bar.name}`, "timeline", { run, host, device, source, step: bar.name.split(" ")[1] }),
    IS_LIVE && panels.length > 1 && link("Open it with its host", "timeline", { run, host, device, source, step, event: bar.id }),
    action("Close", close),
  ];
  const members = element("dl", {});
  if (IS_LIVE && bar.id != null) {
    fetched(urlOf("arguments", { run, event: bar.id }).slice(1)).then(
      (pairs) => members.append(...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, shortened(value, 500))])),
      (error) => members.replaceWith(aside(...prose(error.message))),
    );
  }
  return [element("b", {}, shortened(title, 1000)), paragraph(facts.join(" · ")), element("div", { className: "tabs" }, ...actions), members];
}
