import numpy as np
import pytest

from hingeon.core.methods.shuffles import shuffles, within_strata


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 255, 256, 257, 40_000])
def test_shuffles_follow_numpys_stream(rows):
    random = np.random.RandomState(np.random.RandomState(rows).randint(2**31))
    index, column = np.arange(rows), np.arange(rows)
    for donors in shuffles(rows, 7, seed=rows):
        random.shuffle(index)
        column = column[index]
        assert np.array_equal(donors, column)


def test_shuffles_within_strata_stay_there_and_are_uniform():
    strata = np.array([1, 0, 1, 1, 0, 2])
    donors = within_strata(shuffles(6, 3000, 0), strata)
    assert (strata[donors] == strata).all()
    assert (np.sort(donors) == np.arange(6)).all()
    counts = np.unique(donors, axis=0, return_counts=True)[1]
    assert counts == pytest.approx(np.full(3 * 2 * 2, 250), abs=60)
