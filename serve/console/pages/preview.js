import {button, call, choice, field, make, panel, rows, search, short, soft} from "./ui.js";

const PARTS = {read_next: "read next by others", seen_before: "seen before", rules: "boost"};

export function marked(title, words) {
  const joins = (letter = " ") => /[\p{L}\p{N}]/u.test(letter) && !/\p{Script=Han}/u.test(letter);
  for (const word of words) {
    for (let at = title.indexOf(word); at >= 0; at = title.indexOf(word, at + 1)) {
      const before = title.slice(0, at), after = title.slice(at + word.length);
      if (joins(word[0]) && (joins(before.at(-1)) || joins(after[0]))) continue;  // inside another word
      const others = words.filter((each) => each !== word);
      return [...marked(before, others), make("mark", {}, word), ...marked(after, others)];
    }
  }
  return [title];
}

function why({score, reasons}) {
  if (!reasons) return [];
  const parts = Object.entries(reasons.parts).filter(([, value]) => Math.abs(value) >= 0.005)
    .map(([name, value]) => `${PARTS[name] ?? name.replace("_", " ")} ${value.toFixed(2)}`);
  return [
    reasons.rules.length > 0 && `By the rule ${reasons.rules.map((name) => `“${name}”`).join(" and ")}`,
    reasons.clicks.length > 0 && reasons.parts.history >= 0.1 && `Because of “${reasons.clicks[0].title}”`,
    parts.length > 0 && `Score ${score.toFixed(2)}: ${parts.join(", ")}`,
  ];
}

export default () => {
  const state = {read: [], user: "", placement: "", ...JSON.parse(sessionStorage.preview ?? "{}")};

  function change(values, pause) {
    sessionStorage.preview = JSON.stringify(Object.assign(state, values));
    history.refresh();
    list.refresh(pause);
  }
  const without = ({id}) => state.read.filter((each) => each.id !== id);
  const read = ({id, title, topic}) => change({read: [...without({id}), {id, title, topic}]});
  const input = (name) => make("input", {value: state[name], maxLength: 200, oninput: (event) => change({[name]: event.target.value.trim()}, 200)});

  const list = panel("Recommended", async () => {
    const asked = {history: state.read.map((each) => each.id), user: state.user || null, placement: state.placement || null};
    const [answer, {latest_event}] = await Promise.all([call("rec/recommend", {...asked, k: 7, explain: true}), call("rec/stats/overview")]);
    const title = (item) => marked(item.title, item.reasons?.words.map((word) => word.text) ?? []);
    return [
      answer.degraded && make("p.bad", {}, "The store is down, so this list lacks the reader's own history."),
      !latest_event && soft("There are no clicks yet, so only headlines and ages count."),
      rows(answer.items.map((item) => choice(item, read, {title: title(item), notes: why(item)})), "No unread article is recent enough."),
      soft(`By model ${short(answer.model)}. Highlighted words add most to a score. Nothing that you do here is recorded.`),
    ];
  }, {kind: ".first"});

  const history = panel("Your clicks", () => [
    rows(state.read.map((each) => choice(each, () => change({read: without(each)}), {notes: ["Choose it to remove it"]})),
      "Choose an article to add it."),
    state.read.length > 0 && make("div.actions", {}, button("Clear", () => change({read: []}))),
  ]);
  const who = panel("Whose list", () => [], {
    above: make("div.pair", {}, field("A reader's id (optional)", input("user")), field("Placement (optional)", input("placement"))),
  });
  return [make("div.column", {}, who, search("Articles", read, 5), history), list];
};
