"""Our sentence vectors against those of sentence-transformers, for models saved in many ways."""

import json
import re
import shutil

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.text.hub import TOKENIZER, Snapshot
from newsbase.text.pretrained import Subwords, read_word_vectors
from newsbase.text.sentences import SentenceEncoder, encoder_files

TEXTS = ["Nurses test flu vaccine in Oakford once again", "Zebra", "Mayors debate"]


def ours(folder):
    encoder = SentenceEncoder(encoder_files(str(folder), "en"))
    return np.array(encoder(TEXTS).to_pylist()).reshape(len(TEXTS), encoder.width)


def with_tokenizer(folder, hub_model, lowercase=True):
    tokenizer = tokenizers.Tokenizer.from_file(str(hub_model / TOKENIZER))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=lowercase)
    fast = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        model_input_names=["input_ids", "attention_mask"],
    )
    fast.save_pretrained(folder)
    return folder


def saved(tmp_path, hub_model, pooling="mean", dense=False, network=None, **options):
    base = tmp_path / "base"
    (network or transformers.AutoModel.from_pretrained(hub_model)).save_pretrained(base)
    parts = [
        modules.Transformer(str(with_tokenizer(base, hub_model))),
        modules.Pooling(32, pooling),
    ]
    parts += [modules.Dense(32, 8), modules.Normalize()] if dense else []
    SentenceTransformer(modules=parts, **options).save(str(tmp_path / "m"), create_model_card=False)
    return tmp_path / "m"


def assert_equal_to_theirs(folder):
    theirs = SentenceTransformer(str(folder)).encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(ours(folder), theirs, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"pooling": "mean"},
        {"pooling": "cls"},
        {"pooling": "max"},
        {"pooling": "lasttoken"},
        {"dense": True},
        {"prompts": {"news": "city council: "}, "default_prompt_name": "news"},
    ],
)
def test_poolings_dense_modules_and_prompts(options, hub_model, tmp_path):
    assert_equal_to_theirs(saved(tmp_path, hub_model, **options))


@pytest.mark.parametrize("kind", ["DistilBert", "T5"])
def test_other_architectures(kind, hub_model, tmp_path):
    torch.manual_seed(0)
    if kind == "T5":
        config = transformers.T5Config(d_model=32, d_ff=32, d_kv=8, num_layers=1, vocab_size=2000)
        network = transformers.T5EncoderModel(config)
    else:
        sizes = {"dim": 32, "hidden_dim": 32, "n_heads": 2, "n_layers": 1, "vocab_size": 2000}
        network = transformers.DistilBertModel(transformers.DistilBertConfig(**sizes))
    assert_equal_to_theirs(saved(tmp_path, hub_model, network=network))


def test_older_pooling_flags_and_lower_casing(hub_model, tmp_path):
    folder = with_tokenizer(saved(tmp_path, hub_model), hub_model, lowercase=False)
    flags = {"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}
    (folder / "1_Pooling/config.json").write_text(
        json.dumps(flags | {"word_embedding_dimension": 32})
    )
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert_equal_to_theirs(folder)


def test_a_vocabulary_without_capitals_keeps_capitalised_words_apart(hub_model, tmp_path):
    snapshot = Snapshot.of(str(with_tokenizer(tmp_path, hub_model, lowercase=False)), [], "-", "-")
    loud, quiet, other = Subwords(snapshot.tokenizer())(["ZEBRA", "zebra", "DERBY"]).to_pylist()
    assert loud == quiet != other


def test_what_cannot_give_their_vectors_is_refused(hub_model, tmp_path):
    folder = saved(tmp_path, hub_model, "weightedmean")
    with pytest.raises(InputError, match="pools by weightedmean"):
        ours(folder)
    shutil.rmtree(folder / "1_Pooling")
    with pytest.raises(InputError, match="has no 1_Pooling"):
        ours(folder)
    (folder / "modules.json").write_text(
        '[{"type": "sentence_transformers.models.StaticEmbedding"}]'
    )
    with pytest.raises(InputError, match="is made of StaticEmbedding"):
        ours(folder)


def test_weights_that_do_not_fit_are_refused(hub_model, tmp_path):
    file = shutil.copytree(hub_model, tmp_path / "m") / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    file.write_bytes(safetensors.torch.save({k: v for k, v in weights.items() if "query" not in k}))
    with pytest.raises(InputError, match=r"weights do not fit.*query"):
        ours(tmp_path / "m")


def test_an_archive_of_word_vectors_is_named_as_one(tmp_path):
    (tmp_path / "glove.6B.zip").write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(InputError, match="Unpack it"):
        read_word_vectors(Location.of(tmp_path / "glove.6B.zip"), set(), 1)


def test_the_default_is_fetched_at_its_commit_and_records_it(hub_model, tmp_path, monkeypatch):
    def download(name, revision, allow_patterns):
        return shutil.copytree(hub_model, tmp_path / revision)

    monkeypatch.setattr("newsbase.text.hub.snapshot_download", download)
    origin = SentenceEncoder(encoder_files("auto", "en")).origin
    assert re.fullmatch(r"sentence-transformers/all-MiniLM-L6-v2@[0-9a-f]{40}", origin)
