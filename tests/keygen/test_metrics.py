from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu

from keygen.evaluation import metrics

SENTENCE = st.lists(st.sampled_from("abc"), min_size=4, max_size=9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=5))
def test_bleu_agrees_with_nltk(pairs):
    """On four words or more: NLTK counts one phantom n-gram for a shorter hypothesis."""
    sums = sum((metrics.bleu_sums(*pair) for pair in pairs), Counter())
    for n in metrics.ORDERS:
        expected = corpus_bleu([[r] for _, r in pairs], [h for h, _ in pairs], [1 / n] * n)
        assert metrics.bleu(sums, n) == pytest.approx(expected, abs=1e-9)


def test_figures_of_a_worked_example():
    gold, given = ["iPhone", "Apple", "phones", "launch"], ["iphone", "phones", "new"]
    sums = metrics.title_sums("New iPhone from Apple", gold, given, [*given, "apple"])
    sums.update(metrics.title_sums("Rain", ["weather"], [], []))
    means = metrics.means(sums)
    assert means["f1"] == pytest.approx(4 / 7 / 2)
    assert means["f1@5"] == pytest.approx(6 / 9 / 2)
    assert (means["present_recall"], means["absent_recall"]) == (1 / 2, 1 / 3)


def test_bleu_ignores_the_order_in_which_keywords_are_listed():
    gold = ["d e", "a", "z", "b c"]
    assert metrics.means(metrics.title_sums("a b c", gold, gold[::-1], []))["bleu4"] == 1
