import {bars, call, choice, make, panel, rows, search, soft, when, whole} from "./ui.js";

async function details(id) {
  const path = encodeURIComponent(id), article = await call(`rec/articles/${path}`);
  const {hours} = await call(`rec/stats/articles/${path}`).catch((error) => {
    if (error.status === 404) return {hours: []};  // it is under embargo
    throw error;
  });
  const span = hours.length && Date.now() - Date.parse(hours[0].hour) > 47 * 3600e3 ? 168 : 48;
  return [
    make("p.verdict", {}, article.title),
    soft(`Id ${article.id}, from ${when(article.added)}`),
    make("p", {}, (article.tags ?? []).map((tag) => make("span.chip", {}, tag))),
    hours.length ? bars(hours.map((each) => [each.hour, each.readers]), span, whole) : soft("Nobody has read it in the last week."),
    hours.length > 0 && soft(`${whole(hours.reduce((sum, each) => sum + each.readers, 0))} readers in the last week, each at the hour of their latest click.`),
  ];
}

export default () => {
  let chosen;
  const detail = panel("Readers by hour", () => chosen ? details(chosen) : soft("Choose an article."), {kind: ".first"});

  function choose({id}) {
    chosen = id;
    detail.refresh().then(() => detail.scrollIntoView({block: "nearest"}));
  }

  const rising = panel("Rising", async () => {
    const {articles} = await call("rec/stats/rising");
    const note = (each) => `${whole(each.readers)} in the last hour, and ${each.hourly_before} an hour before that`;
    return rows(articles.slice(0, 6).map((each) => choice(each, choose, {notes: [note(each)]})), "Nothing is rising.");
  });
  return [search("Search", choose, 12), make("div.column", {}, detail, rising)];
};
