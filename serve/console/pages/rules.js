import {act, button, call, field, make, panel, rows, search, soft, when} from "./ui.js";

const address = (name) => `rec/rules/${encodeURIComponent(name)}`;

async function described(rule) {
  const titleOf = (id) => call(`rec/articles/${encodeURIComponent(id)}`).then(({title}) => `“${title}”`, () => `${id} (unknown)`);
  const named = await Promise.all((rule.articles ?? []).slice(0, 3).map(titleOf));
  const what = rule.where ? `articles where ${JSON.stringify(rule.where)}`
    : named.join(", ") + (rule.articles.length > 3 ? ` and ${rule.articles.length - 3} more` : "");
  const action = rule.pin ? `Pin ${what} at ${rule.pin}` : rule.block ? `Block ${what}` : `Boost ${what} by ${rule.boost}`;
  const state = Date.parse(rule.until) <= Date.now() ? "Ended" : Date.parse(rule.from) > Date.now() ? "To come" : "In force";
  const scope = [`${state},`, rule.placement ? `in the placement “${rule.placement}”` : "everywhere", rule.from && `from ${when(rule.from)}`, rule.until && `until ${when(rule.until)}`];
  return make("div", {}, make("span.title", {}, rule.name), make("div", {}, action), make("small", {}, scope.filter(Boolean).join(" ")));
}

function ruleIn(inputs) {
  const {action, amount, articles, where, placement, from, until} = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]));
  if (!articles === !where) throw new Error("Give either articles or a filter.");
  let filter;
  try {
    filter = where ? JSON.parse(where) : undefined;
  } catch {
    throw new Error('The filter must be JSON, such as {"topic": "sports"}.');
  }
  const time = (local) => local ? new Date(local).toISOString() : undefined;
  return {
    [action]: action === "block" || Number(amount), articles: articles ? articles.split(/\s+/) : undefined, where: filter,
    placement: placement || undefined, from: time(from), until: time(until),
  };
}

export default () => {
  const list = panel("Rules", async () => {
    const remove = ({name}) => ({target}) => confirm(`Delete “${name}”?`) && act(target, () => call(address(name), undefined, "DELETE").then(() => list.refresh()));
    const {rules} = await call("rec/rules");
    return rows(await Promise.all(rules.map(async (rule) => [await described(rule), button("Delete", remove(rule))])), "There are no rules yet.");
  }, {kind: ".wide"});

  const inputs = {
    name: make("input", {required: true, maxLength: 200, pattern: String.raw`[^\/]*[^\/.][^\/]*`, title: "A name without a slash"}),
    action: make("select", {}, ["pin", "boost", "block"].map((value) => make("option", {value}, value[0].toUpperCase() + value.slice(1)))),
    amount: make("input", {type: "number", value: 1, step: "any"}),
    articles: make("textarea", {rows: 2}),
    where: make("input", {placeholder: '{"topic": "sports"}'}),
    placement: make("input", {placeholder: "All"}),
    from: make("input", {type: "datetime-local"}),
    until: make("input", {type: "datetime-local"}),
  };
  const amount = field("Position", inputs.amount), save = make("button.primary", {}, "Save the rule");
  inputs.action.onchange = () => {
    amount.hidden = inputs.action.value === "block";
    amount.firstChild.data = inputs.action.value === "pin" ? "Position" : "By how much (1 is a clear lift)";
  };
  const onsubmit = (event) => {
    event.preventDefault();
    act(save, async () => {
      const {unknown} = await call(address(inputs.name.value.trim()), ruleIn(inputs), "PUT");
      await list.refresh();
      if (unknown.length) throw new Error(`Saved, but there is no article ${unknown.join(", ")} yet.`);
      form.reset();
      inputs.amount.value = 1;
      inputs.action.onchange();
    });
  };
  const form = make("form", {onsubmit}, field("Name", inputs.name),
    make("div.pair", {}, field("Action", inputs.action), amount),
    field("Articles, by id", inputs.articles), field("Or a filter", inputs.where), field("Placement", inputs.placement),
    make("div.pair", {}, field("From (your time)", inputs.from), field("Until", inputs.until)), make("div.actions", {}, save));
  const add = ({id}) => { inputs.articles.value = `${inputs.articles.value} ${id}`.trim(); };
  return [list, panel("A new rule", () => soft("It replaces any rule of the same name."), {above: form}), search("Choose its articles", add, 8)];
};
