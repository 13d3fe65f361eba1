// What all views share. Text only ever enters the page as text nodes.

export function make(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), classes.length && {className: classes.join(" ")}, properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const soft = (...text) => make("p.soft", {}, ...text);
export const field = (label, input) => make("label", {}, label, input);
export const button = (text, onclick, kind = "") => make(`button${kind}`, {type: "button", onclick}, text);
export const rows = (items, empty) => items.length ? make("ul.rows", {}, items.map((each) => make("li", {}, each))) : soft(empty);

const orDash = (format) => (value) => value == null ? "–" : format(value);
export const whole = orDash((value) => Math.round(value).toLocaleString("en"));
export const percent = orDash((value) => `${(100 * value).toFixed(value < 0.1 ? 2 : 1)}%`);
export const fixed = orDash((value) => value.toFixed(3));
export const when = orDash((time) => new Date(time).toLocaleString([], {dateStyle: "medium", timeStyle: "short"}));
export const short = (version) => version.slice(0, 8);

export function table(headings, lines) {
  const row = (tag) => (cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const body = make("table", {}, make("thead", {}, row("th")(headings)), make("tbody", {}, lines.map(row("td"))));
  return make("div.scroll", {tabIndex: 0}, body);
}

// A bar for each of the last hours. `values` maps an hour's ISO time to a number.
export function bars(values, hours, format) {
  const HOUR = 3600e3, last = Math.floor(Date.now() / HOUR) * HOUR;
  const known = new Map(values.map(([time, value]) => [Date.parse(time), value ?? 0]));
  const times = Array.from({length: hours}, (_, n) => last - (hours - 1 - n) * HOUR);
  const top = Math.max(...times.map((time) => known.get(time) ?? 0));
  const drawn = times.map((time) => {
    const value = known.get(time) ?? 0, bar = make("span", {title: `${when(time)}: ${format(value)}`});
    bar.style.height = `${top && 100 * value / top}%`;
    return bar;
  });
  const ariaLabel = `The last ${hours} hours: at most ${format(top)}, and ${format(known.get(last) ?? 0)} in this one.`;
  const axis = make("div.axis.soft", {}, make("span", {}, when(times[0])), make("span", {}, "now"));
  return [make("small", {}, format(top)), make("div.bars", {role: "img", ariaLabel}, drawn), axis];
}

export async function call(path, body, method = body ? "POST" : "GET") {
  const headers = {"Content-Type": "application/json"};
  if (sessionStorage.apiKey) headers.Authorization = `Bearer ${sessionStorage.apiKey}`;
  const signal = AbortSignal.timeout(/promote|rollback/.test(path) ? 600e3 : 20e3);
  const response = await fetch(path, {method, headers, signal, body: JSON.stringify(body)})
    .catch(() => { throw new Error("The server does not answer."); });
  if (response.status === 401) dispatchEvent(new Event("locked"));
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  const detail = answer?.detail?.[0]?.msg ?? answer?.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(response.status === 401 ? "This needs the key." : detail), {status: response.status});
}

// A section that is always in one plain state: loading, its content, or its error.
// `refresh` calls `load` again. What `above` holds stays, so that typing keeps its focus.
export function panel(title, load, {kind = "", above = []} = {}) {
  const body = make("div", {}, soft("Loading…"));
  const section = make(`section.panel${kind}`, {ariaLabel: title}, make("h2", {}, title), above, body);
  let newest = 0;
  section.refresh = async (pause = 0) => {
    const mine = ++newest;
    body.ariaBusy = "true";
    await new Promise((resume) => setTimeout(resume, pause));
    if (mine !== newest) return;
    const content = await Promise.resolve().then(load).catch((error) => [
      make("p.bad", {role: "alert"}, error.message), button("Try again", () => dispatchEvent(new Event("retry")))]);
    if (mine !== newest) return;
    const place = [...body.querySelectorAll("button")].indexOf(document.activeElement);
    body.replaceChildren(...[content].flat(2).filter(Boolean));
    body.ariaBusy = "false";
    if (place >= 0) {
      const buttons = body.querySelectorAll("button");
      (buttons[Math.min(place, buttons.length - 1)] ?? Object.assign(section, {tabIndex: -1})).focus();
    }
  };
  section.refresh();
  return section;
}

// Runs a change. It says beside its button what went wrong.
export async function act(element, change) {
  if (element.ariaDisabled === "true") return;
  element.parentElement.querySelector(".outcome")?.remove();
  const outcome = make("span.outcome.soft", {role: "status"}, "Working…");
  element.after(outcome);
  element.ariaDisabled = "true";
  try {
    await change();
    outcome.remove();
  } catch (error) {
    Object.assign(outcome, {className: "outcome bad", role: "alert", textContent: error.message});
  }
  element.ariaDisabled = "false";
}

// An article that can be chosen. The second click of a double click would hit its neighbour.
export function choice(article, choose, {title = article.title, notes = []} = {}) {
  const onclick = (event) => event.detail > 1 || choose(article);
  return make("button.choice", {type: "button", onclick}, make("span.title", {}, title),
    make("span.topic", {}, article.topic), notes.filter(Boolean).map((note) => make("small", {}, note)));
}

export function search(title, choose, size) {
  let offset = 0;
  const turn = (by) => { offset += by; section.refresh(); };
  const input = make("input", {type: "search", maxLength: 200, oninput: () => { offset = 0; section.refresh(150); }});
  const section = panel(title, async () => {
    const {articles, embargoed, total} = await call(`rec/articles?${new URLSearchParams({q: input.value, limit: size, offset})}`);
    const listed = articles.map((each) => choice(each, choose, {notes: [embargoed.includes(each.id) && "Under embargo"]}));
    return [rows(listed, "No article matches."), total > 0 && make("div.actions", {},
      make("span.soft", {}, `${offset + 1} to ${offset + articles.length} of ${whole(total)}`),
      offset > 0 && button("Previous", () => turn(-size)), offset + size < total && button("Next", () => turn(size)))];
  }, {above: field("Words of the headline", input)});
  return section;
}
