"""Article features. A model names the ones it needs, and its folder keeps their extractors."""

from newsrec.features.base import Extractor
from newsrec.features.entities import LinkedTokens
from newsrec.features.hashed_terms import HashedTags, HashedTerms
from newsrec.features.identity import Identity
from newsrec.features.sentences import Sentences
from newsrec.features.terms import Terms
from newsrec.features.tokens import Tokens

EXTRACTORS: dict[str, type[Extractor]] = {
    "tokens": Tokens,
    "linked_tokens": LinkedTokens,
    "terms": Terms,
    "hashed_terms": HashedTerms,
    "hashed_tags": HashedTags,
    "sentence": Sentences,
    "identity": Identity,
}
