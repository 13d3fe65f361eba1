import numpy as np

from newsbase.ragged import Ragged
from newsrec.data.sources import read_logs
from newsrec.training.examples import click_rows, draw
from tests.support import write_logs


def test_one_row_per_click_with_the_newest_known_history(tmp_path):
    lists = ["N0-1 N1-0 N2-1 X-0 X-1", "N0-0 N1-0", "N0-1", "N0 N1"]
    articles = [(f"N{i}", "", "Title") for i in range(4)]
    rows = [("2020-01-01", "N1 N2 N3 X", each) for each in lists]
    found = click_rows(read_logs(write_logs(tmp_path, articles, rows))[1], history_limit=2)
    assert found["history"].to_pylist() == [[2, 3], [2, 3]]
    assert found["candidates"].to_pylist() == [[0, 1], [2, 1]]


def test_negatives_are_fresh_distinct_and_from_the_same_impression():
    pool, rng = Ragged.from_lists([range(30), [100, 101, 102]]), np.random.default_rng(0)
    draws = np.array([pool.values[draw(pool, 4, rng)] for _ in range(100)])
    assert (draws[:, :, 0] == [0, 100]).all()
    assert all(len(set(row)) == 5 for row in draws[:, 0])
    assert set(draws[:, 0, 1:].flat) == set(range(1, 30))
    assert set(draws[:, 1, 1:].flat) == {101, 102}
