import {bars, call, make, panel, percent, rows, soft, table, whole} from "./ui.js";

const tiles = (pairs) => make("dl.tiles", {}, pairs.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));

function stats(by, hours) {
  const since = new Date(Date.now() - (hours - 1) * 3600e3).toISOString();
  return call(`rec/stats?${new URLSearchParams({by, since})}`);
}

async function warnings() {
  const {warnings} = await call("rec/stats/overview");
  return warnings.length ? rows(warnings.map(({text}) => make("span.bad", {}, text))) : make("p.good", {}, "Nothing needs your attention.");
}

async function day() {
  const [{total}, {share_shown, articles, latency}] = await Promise.all([stats("", 24), call("rec/stats/overview")]);
  return [
    tiles([
      ["Lists seen", whole(total.lists)], ["Clicks in lists", whole(total.clicks)], ["Click rate", percent(total.click_rate)],
      ["Page views", whole(total.page_views)], ["Catalogue shown", percent(share_shown)],
      ["Latency", latency ? `${latency.p50.toFixed(1)} ms` : "–"],
    ]),
    soft(`The click rate is per article seen. The catalogue has ${whole(articles)} live articles. `,
      latency ? `Latency is the median of one replica's last lists; 99% took under ${whole(latency.p99 + 0.5)} ms.` : "This replica has made no list yet."),
  ];
}

const hourly = (name, format) => async () => {
  const {rows} = await stats("hour", 24);
  return rows.length ? bars(rows.map((row) => [row.hour, row[name]]), 24, format) : soft("There are no events yet.");
};

async function placements() {
  const lines = (await stats("placement", 24)).rows.filter((row) => row.lists).slice(0, 30).map((row) => [
    row.placement ?? "(none)", whole(row.lists), whole(row.clicks), percent(row.click_rate), row.interval?.map(percent).join(" to ") ?? "–"]);
  return lines.length ? table(["Placement", "Lists", "Clicks", "Click rate", "95%"], lines) : soft("No list has been reported yet.");
}

export default () => [
  panel("Warnings", warnings, {kind: ".wide"}),
  panel("The last 24 hours", day, {kind: ".wide"}),
  panel("Lists by hour", hourly("lists", whole)),
  panel("Click rate by hour", hourly("click_rate", percent)),
  panel("Placements", placements, {kind: ".wide"}),
];
