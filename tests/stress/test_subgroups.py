import numpy as np
import pandas as pd

from steadfit.learn.outcome import Outcome
from steadfit.stress.subgroups import POOLED, UNRECORDED, divide
from steadfit.table import Cells


def sizes(values, patients=None):
    outcome = Outcome(np.arange(len(values)) % 2, 2, np.ones(len(values)), patients)
    groups, _ = divide({"by": pd.Series(values)}, outcome, Cells.exact(np.zeros((len(values), 1))))
    return {label: len(rows) for (_, label), rows in groups.items()}


def test_spellings_join_and_small_groups_pool():
    values = ["M"] * 20 + ["m "] * 5 + [None] * 30 + ["x"] * 12 + ["y"] * 12
    assert sizes(values) == {"M": 25, UNRECORDED: 30, POOLED: 24}


def test_a_group_is_counted_in_patients():
    patients = np.r_[np.arange(30), np.full(40, 30)]
    assert sizes(["many"] * 30 + ["one"] * 40, patients) == {"many": 30}


def test_a_measurement_is_cut_at_round_quartiles():
    assert list(sizes(np.repeat(np.arange(20, 100) + 0.137, 2))) == [
        *("under 39", "39 to under 59", "59 to under 79", "79 or more")
    ]


def test_no_group_is_lost_to_another_of_the_same_name():
    codes = np.repeat([1_000_001, 1_000_002, np.nan], [20, 30, 40])
    assert sizes(codes) == {"1000001": 20, "1000002": 30, UNRECORDED: 40}
    assert sizes(["a"] * 20 + ["not recorded"] * 25 + [None] * 30) == {"a": 20, UNRECORDED: 55}


def test_numbered_sites_stay_apart():
    assert len(sizes(np.repeat([101, 102, 103, 250], 25))) == 4
