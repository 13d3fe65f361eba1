import {act, button, call, fixed, make, panel, percent, rows, short, soft, table, when, whole} from "./ui.js";

const BASELINES = {most_read: "Most read", untrained: "Before training"};
const TONES = {better: ".good", worse: ".bad", invalid: ".bad"};

function offline({name, validation, catalogue, baselines, remarks, generated}) {
  if (!validation) return soft("It has no offline figures. Those come from training on clicks.");
  const line = (label, figures) => [label, fixed(figures["hit@10"]), fixed(figures["mrr@10"]), fixed(figures.auc)];
  const others = Object.entries(baselines ?? {}).map(([key, figures]) => line(BASELINES[key] ?? key, figures));
  return [
    table(["On validation", "hit@10", "MRR@10", "AUC"], [line(name, {...validation, ...catalogue}), ...others]),
    soft(["hit@10 is the share of clicks that were in the top ten.", generated && "The data was generated.", ...remarks ?? []].filter(Boolean).join(" ")),
  ];
}

function arms(experiment, names) {
  const line = (label, arm) => [`${label} ${names[arm.model] ?? ""} ${short(arm.model)}`, whole(arm.readers), whole(arm.clicks), percent(arm.click_rate)];
  return table(["Arm", "Readers", "Clicks", "Click rate"], [line("Serving:", experiment.control), line("Challenger:", experiment.challenger)]);
}

export default () => {
  const state = () => call("rec/models");
  const change = (question, path, body) => ({target}) => confirm(question) && act(target, async () => {
    await call(path, body);
    await Promise.all(panels.map((each) => each.refresh()));
  });

  const experiment = panel("Experiment", async () => {
    const {serving, challenger, experiments: [latest], undo} = await state();
    if (!challenger) return soft("None is running. Start one with: newsdesk deploy MODEL --share 0.1");
    return [
      make(`p.verdict${TONES[latest.verdict] ?? ""}`, {}, latest.summary),
      arms(latest, {[serving.version]: serving.name, [challenger.version]: challenger.name}),
      soft(`The challenger has had ${+(100 * latest.share).toFixed(2)}% of the readers since ${when(latest.started)}. The verdict holds however often you look.`),
      make("div.actions", {},
        button("Promote the challenger", change("Let the challenger serve everyone?", "rec/promote", {}), latest.verdict === "better" ? ".primary" : ""),
        button("End the experiment", change("End it, and keep the serving model?", "rec/rollback", {undo}), latest.verdict === "worse" ? ".primary" : "")),
    ];
  }, {kind: ".wide"});

  const serving = panel("Serving", async () => {
    const {serving, challenger, undo} = await state();
    return [
      make("p.verdict", {}, `${serving.name} ${short(serving.version)}`), serving.since && soft(`Since ${when(serving.since)}`), offline(serving),
      undo > 0 && !challenger && make("div.actions", {}, button("Roll back", change("Go back to the model before?", "rec/rollback", {undo}))),
    ];
  });

  const entry = (title, text) => make("div", {}, make("span.title", {}, title), make("small", {}, text));
  const decisions = panel("Retraining", async () => rows(
    (await state()).decisions.map((each) => entry(`${when(each.time)}: ${each.decision}`, each.reason)),
    "It has not run yet. Start it with: newsdesk rec retrain --every 24h"));
  const earlier = panel("Earlier experiments", async () => rows(
    (await state()).experiments.filter((each) => each.ended)
      .map((each) => entry(`${when(each.ended)}: ${short(each.challenger.model)} was ${each.outcome}`, each.summary)),
    "None has ended yet."));
  const panels = [experiment, serving, decisions, earlier];
  return [experiment, serving, make("div.column", {}, decisions, earlier)];
};
