from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, ndcg_score, roc_auc_score

from newsbase.ragged import Ragged
from newsrec.evaluation.evaluator import topic_f_scores
from newsrec.evaluation.metrics import ranking_metrics, ranks

SCORES = st.sampled_from([-2.5, -1.0, -0.0, 0.0, 1.0, 3.0]) | st.floats(-9, 9, width=32)
IMPRESSION = st.lists(st.tuples(SCORES, st.booleans()), min_size=2, max_size=14).filter(
    lambda pairs: len({label for _, label in pairs}) == 2
)


def measure(scores, labels):
    return ranking_metrics(Ragged.from_lists(scores, "f"), Ragged.from_lists(labels, bool).values)


@given(st.lists(IMPRESSION, min_size=1, max_size=4))
def test_agrees_with_scikit_learn(impressions):
    scores, labels = zip(*(zip(*pairs, strict=True) for pairs in impressions), strict=True)
    for (auc, _, *ndcg), s, y in zip(measure(scores, labels), scores, labels, strict=True):
        assert auc == pytest.approx(roc_auc_score(y, s))
        assert ndcg == pytest.approx([ndcg_score([y], [s], k=k) for k in (5, 10)])


def test_mrr_averages_over_all_clicks():
    assert measure([[4, 3, 2, 1]], [[1, 0, 0, 1]])[0, 1] == pytest.approx(0.625)


def test_auc_is_per_impression():
    assert measure([[2, 1], [-1, -2]], [[1, 0], [1, 0]])[:, 0].mean() == 1


def test_ties_give_the_mean_over_all_orders():
    labels = [1, 1, 0, 0, 0]
    orders = list(permutations(range(5)))
    expected = measure(orders, [labels] * len(orders)).mean(0)
    np.testing.assert_allclose(measure([[0] * 5] * 2, [labels, labels[::-1]]), [expected] * 2)


def test_an_impression_without_both_labels_has_no_figures():
    assert np.isnan(measure([[1, 2], [1, 2]], [[0, 0], [1, 1]])).all()


def test_ranks():
    scores = Ragged.from_lists([[0.5, -np.inf, 2], [1, 1], [-3]], "f")
    assert ranks(scores).to_arrow().to_pylist() == [[2, 3, 1], [1, 2], [1]]


def test_topic_f_scores_agree_with_scikit_learn():
    actual, predicted = list("aaabbc"), list("abdbbb")
    expected = f1_score(actual, predicted, labels=list("abc"), average=None)
    assert list(topic_f_scores(actual, predicted).values()) == pytest.approx(expected)
