import shutil

import numpy as np
import pytest
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer

from newsbase.errors import InputError
from newsbase.text.transforms import directly
from newsrec import Recommender
from newsrec.data.records import articles_table
from newsrec.data.sample import write_sample
from newsrec.features.terms import Terms, TermSettings
from newsrec.local import train
from newsrec.ranker import Ranker
from newsrec.training.recipe import Recipe
from tests.support import edited, tiny


def features(ranker, *titles):
    table = articles_table({"id": "-", "title": title} for title in titles)
    return next(iter(ranker.extractors.values())).extract(table, directly)


@pytest.mark.parametrize("header", ["", "3 4\n"])
def test_words_unseen_in_training_keep_their_vectors_from_a_file(logs, tmp_path, header):
    file = tmp_path / "vectors.txt"
    file.write_text(f"{header}the 1 0 0 0\nZebra 0 2 -2 0 \n. . . 0 0 0 1\n")
    train(logs / "test", "tanr", **tiny("tanr", epochs=1, embeddings=str(file))).save(
        tmp_path / "m"
    )
    file.unlink()
    ranker = Ranker.load(tmp_path / "m")
    the, zebra = ranker.model.words(torch.tensor(features(ranker, "The zebra").values).long())
    assert (zebra / zebra[1]).tolist() == [0, 1, -1, 0]
    assert the[1] != 0


def test_a_bad_vector_file_names_its_line(logs, tmp_path):
    (tmp_path / "v.txt").write_text("the 1 0\nof 1\n")
    with pytest.raises(InputError, match=r"v.txt, line 2: expected a word and 2 numbers"):
        train(logs / "test", "tanr", embeddings=str(tmp_path / "v.txt"))


@pytest.mark.parametrize(("name", "setting"), [("tanr", "embeddings"), ("tanr-live", "encoder")])
def test_the_folder_needs_nothing_else_after_training_from_a_hub_model(
    logs, hub_model, tmp_path, name, setting
):
    source = shutil.copytree(hub_model, tmp_path / "bert")
    train(logs / "test", name, **tiny(name, epochs=1, **{setting: str(source)})).save(
        tmp_path / "m"
    )
    shutil.rmtree(source)
    recommender = Recommender.load(tmp_path / "m", logs / "test")
    recommender.add([{"id": "new", "title": "zebra"}])
    assert np.isfinite(recommender.score(["N1"], ["new", "N2"])).all()


def test_sentence_vectors_are_the_mean_of_the_token_states(logs, hub_model):
    ranker = train(logs / "test", encoder=str(hub_model), epochs=1)
    tokens = transformers.PreTrainedTokenizerFast(tokenizer_file=str(hub_model / "tokenizer.json"))
    network = transformers.AutoModel.from_pretrained(hub_model)
    states = network(**tokens("Nurses test", return_tensors="pt")).last_hidden_state
    expected = torch.nn.functional.normalize(states.mean(1)).detach()[0]
    found = features(ranker, "a much longer title beside it", "Nurses test").values[1]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_failed_download_names_the_alternatives(logs):
    with pytest.raises(InputError, match=r"local folder.*HF_ENDPOINT.*embeddings=random"):
        train(logs / "test", "tanr", embeddings="nobody/nothing")


def test_chinese_titles_are_read_as_words(tmp_path):
    write_sample(tmp_path, 300, 200, "zh")
    ranker = train(tmp_path / "train", "tanr", **tiny("tanr", epochs=1))
    words = ranker.extractors["tokens"].tokenizer.words
    assert [words[n] for n in features(ranker, "央行下调利率").values] == ["央行", "下调", "利率"]


@pytest.mark.parametrize("name", ["tanr", "tanr-live"])
def test_continuing_keeps_what_was_learnt_and_adds_words_and_topics(
    logs, rec_model, tmp_path, name
):
    def renamed(rows):
        return [[r[0], "aardvarks", "", f"Aardvark {r[3]}"] if r[1] == "food" else r for r in rows]

    later = edited(logs / "test", tmp_path, news=renamed)
    old, new = (
        Ranker.load(rec_model(name)),
        train(later, previous=rec_model(name), epochs=15, patience=15),
    )
    assert new.topics == [*old.topics, "aardvarks"]
    assert (features(new, "Nurses test").values == features(old, "Nurses test").values).all()
    assert features(new, "aardvark").values.any()
    assert Recommender(new).topics(
        ["Aardvark Pastry Chefs serve dumplings in Oakford once again"]
    ) == ["aardvarks"]
    barely = train(logs / "train", previous=rec_model(name), epochs=1, learning_rate=1e-9)
    for key, weight in old.model.named_parameters():
        if "topic_predictor" not in key:
            torch.testing.assert_close(barely.model.get_parameter(key), weight)


def test_continuing_cannot_change_the_model(rec_model):
    with pytest.raises(InputError, match="trained with filters=32"):
        Recipe.of(None, {"filters": 64}, rec_model("tanr"))
    with pytest.raises(InputError, match="cannot become tanr-live"):
        Recipe.of("tanr-live", {}, rec_model("tanr"))


def test_dkn_links_entities_to_their_words_and_loads_their_vectors(logs, tmp_path):
    clinics = '[{"WikidataId": "Q1", "SurfaceForms": ["Sleep Clinics"]}]'

    def linked(rows):
        return [[*r[:6], clinics if "Sleep Clinics" in r[3] else "[]", "[]"] for r in rows]

    source = edited(logs / "test", tmp_path, news=linked)
    (source / "entity_embedding.vec").write_text("Q0\t0\t0\t0\t\nQ1\t1\t2\t3\t\n")
    ranker = train(source, "dkn", **tiny("dkn", epochs=1))
    extractor = ranker.extractors["linked_tokens"]
    table = articles_table([{"id": "-", "title": "Why sleep clinics test", "entities": clinics}])
    assert extractor.extract(table, directly).values[:, 1].tolist() == [0, 1, 1, 0]
    assert extractor.vectors.tolist() == [[0, 0, 0], [1, 2, 3]]


def test_terms_are_scikit_learns_tf_idf():
    titles = ["aa bb bb", "bb cc", "cc dd aa aa", ""]
    table = articles_table({"id": "-", "title": title} for title in titles)
    terms = Terms.create(TermSettings(min_count=1), table, directly).adapted(table, directly)
    reference = TfidfVectorizer(vocabulary=terms.vocabulary.words).fit_transform(titles)
    found = terms.extract(table, directly).values
    np.testing.assert_allclose(found, np.stack([reference.indices, reference.data], 1), rtol=1e-6)
