import {call, field, make, panel, soft} from "./ui.js";

const CANNOT = "was not trained on headlines in this script";

function chips({keywords, readable}) {
  const chip = ({text, score, in_title}) => make(in_title ? "span.chip" : "span.chip.absent", {title: score.toFixed(2)}, text);
  return [
    !readable && make("p.bad", {}, `The keyword model ${CANNOT}, so it can only pick words from it.`),
    keywords.length ? make("p", {}, keywords.map(chip)) : soft("It has no keywords."),
    keywords.some((each) => !each.in_title) && soft("A dashed keyword is not in the headline."),
  ];
}

export default (served) => {
  const input = make("input", {maxLength: 1000, oninput: () => section.refresh(150)});
  // A model without a topic task answers 422.
  const topicOf = (titles) => call("rec/topics", {titles}).catch((error) => { if (error.status !== 422) throw error; });
  const section = panel("Keywords and topic", async () => {
    const titles = [input.value.trim()];
    if (!titles[0]) return soft("Type a headline.");
    const [keywords, topic] = await Promise.all([served.keywords && call("keywords/generate", {titles}), served.rec && topicOf(titles)]);
    return [
      keywords ? chips(keywords.results[0]) : soft("No keyword model is served."),
      topic && (topic.readable[0] ? make("p", {}, `Topic: ${topic.topics[0]}`) : soft(`There is no topic, since the recommender ${CANNOT}.`)),
    ];
  }, {kind: ".wide", above: field("Headline", input)});
  return [section];
};
