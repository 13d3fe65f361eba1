"""The registry. A new model is one file here, and one line below."""

from keygen.models.base import KeywordModel
from keygen.models.extractive import TextRank, TfIdf
from keygen.models.hybrid.model import Hybrid
from keygen.models.meaning import Meaning
from keygen.models.phrases.model import NounPhrases
from keygen.models.seq2seq.copying import Seq2SeqCopy
from keygen.models.seq2seq.plain import Seq2Seq, Seq2SeqAttention

MODELS: dict[str, type[KeywordModel]] = {
    "tfidf": TfIdf,
    "textrank": TextRank,
    "seq2seq": Seq2Seq,
    "seq2seq-attention": Seq2SeqAttention,
    "seq2seq-copy": Seq2SeqCopy,
    "phrases": NounPhrases,
    "meaning": Meaning,
    "hybrid": Hybrid,
}


def default_model(is_labelled: bool, has_taxonomy: bool) -> str:
    if is_labelled:
        return "hybrid"
    return "meaning" if has_taxonomy else "phrases"
