"""Article features. A model names the ones it needs, and its folder keeps their extractors."""

from newsrec.features.base import Extractor
from newsrec.features.entities import LinkedTokens
from newsrec.features.fields import Categories, FieldTokens
from newsrec.features.hashed_terms import HashedTags, HashedTerms
from newsrec.features.identity import Identity
from newsrec.features.sentences import EncoderInputs, Sentences
from newsrec.features.terms import Terms
from newsrec.features.tokens import Tokens

EXTRACTORS: dict[str, type[Extractor]] = {
    "tokens": Tokens,
    "linked_tokens": LinkedTokens,
    "field_tokens": FieldTokens,
    "categories": Categories,
    "terms": Terms,
    "hashed_terms": HashedTerms,
    "hashed_tags": HashedTags,
    "sentence": Sentences,
    "encoder_inputs": EncoderInputs,
    "identity": Identity,
}
