import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadfit import InputError, InputWarning, last_in_window
from steadfit.table import events as module

pytestmark = pytest.mark.filterwarnings("error")


def table(*rows):
    return pd.DataFrame(rows, columns=["id", "time", "signal", "value"])


def at(*rows):
    return pd.DataFrame(rows, columns=["id", "time"])


def by_definition(events, samples, windows, inclusive):
    rows = []
    for sample in samples.itertuples():
        row = {}
        for signal, window in windows.items():
            age, value = np.inf, np.nan
            for event in events[events.id == sample.id].itertuples():
                ago = sample.time - event.time
                readable = (ago >= 0 if inclusive else ago > 0) and ago <= window
                if event.signal == signal and readable and ago <= age and pd.notna(event.value):
                    age, value = ago, event.value
            row |= {signal: value, f"{signal}_age": age if age < np.inf else np.nan}
        rows.append(row)
    return pd.DataFrame(rows, samples.index, dtype=float)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    events = pd.DataFrame(
        {
            "id": rng.integers(8, size=400),
            "time": rng.integers(30, size=400),
            "signal": rng.choice(["a", "b", "c"], 400),
            "value": np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400)),
        }
    )
    samples = at(*zip(rng.integers(7, size=40), rng.integers(-2, 35, size=40), strict=True))
    return events, samples.assign(died=rng.integers(2, size=40)).set_axis(np.arange(40)[::-1])


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize("batch", [7, 1000])
def test_matches_the_definition_in_any_batches(cohort, inclusive, batch, monkeypatch):
    monkeypatch.setattr(module, "_EVENT_ROWS", batch)
    events, samples = cohort
    windows = {"a": 3, "b": 0, "c": np.inf}
    expected = samples.join(by_definition(events, samples, windows, inclusive))
    found = last_in_window(events, samples, windows, inclusive=inclusive)
    pd.testing.assert_frame_equal(found, expected)


def test_output_batches_join_to_the_whole(cohort, monkeypatch):
    monkeypatch.setattr(module, "_OUTPUT_CELLS", 30)
    parts = list(module.Extraction(5).run(*cohort))
    assert len(parts) > 3
    pd.testing.assert_frame_equal(pd.concat(parts), last_in_window(*cohort, 5))


def test_one_time_for_every_id(cohort):
    events = cohort[0]
    found = last_in_window(events, at=12, windows=4)
    samples = at(*((patient, 12) for patient in events.id.unique()))
    pd.testing.assert_frame_equal(found, last_in_window(events, samples, 4))
    pd.testing.assert_frame_equal(
        last_in_window(events, samples[["id"]], 4, at=12), found.drop(columns="time")
    )


def test_a_dict_chooses_signals_unless_others_have_a_window(cohort):
    assert list(last_in_window(*cohort, {"B": 3}))[3:] == ["B", "B_age"]
    assert list(last_in_window(*cohort, {"b": 3}, others="ever", ages=False))[3:] == ["b", "a", "c"]


@pytest.mark.parametrize("spell", [pd.to_datetime, list, lambda t: pd.to_datetime(t).as_unit("s")])
def test_dates_include_the_far_end_and_give_ages_in_days(spell):
    times = ["2023-03-01 07:10", "2024-02-29 00:10", "2024-02-29 07:11"]
    events = table((1, 0, "wbc", 5), (1, 0, "hb", 9), (1, 0, "wbc", 7)).assign(time=spell(times))
    samples = at((1, "2024-02-29 07:10"))
    row = last_in_window(events, samples, {"wbc": "365d", "hb": "7h"}).iloc[0]
    assert (row.wbc, row.wbc_age, row.hb, row.hb_age) == (5, 365, 9, pytest.approx(7 / 24))
    assert last_in_window(events, samples, "419min").iloc[0, 2:].isna().all()


def test_the_kind_of_space_in_a_signal_does_not_matter():
    events = table((1, 1, "Base excess", 2.0), (1, 2, "base\u00a0 excess", 3.0))
    assert last_in_window(events, at((1, 5)), ages=False).iloc[0].to_dict() == {
        "id": 1,
        "time": 5,
        "Base excess": 3,
    }


def test_an_event_a_microsecond_late_is_not_read():
    now = pd.Timestamp("2150-01-01 08:00")
    events = table((1, now, "k", 4.0), (1, now + pd.Timedelta(1, "us"), "k", 9.0))
    assert last_in_window(events, at((1, now))).k.item() == 4


def test_time_zones_are_compared_as_instants_and_never_guessed():
    events = table((1, "2024-01-01T08:30:00+01:00", "k", 4), (1, "2024-01-01T08:30:00Z", "k", 9))
    assert last_in_window(events, at="2024-01-01T08:00Z").k.item() == 4
    with pytest.raises(InputError, match="with a time zone"):
        last_in_window(events, at="2024-01-01 08:00")


def test_day_and_month_are_never_guessed():
    events = table((1, "01/02/2024", "k", 4), (1, "02/01/2024", "k", 9))
    with pytest.raises(InputError, match="date_order"):
        last_in_window(events, at="2024-06-01")
    assert last_in_window(events, at="2024-06-01", date_order="day").k.item() == 4
    assert last_in_window(events, at="2024-06-01", date_order="month").k.item() == 9


def test_numeric_times_take_durations_once_their_unit_is_known():
    events = table((1, 60, "k", 4), (1, 200, "k", 9))
    with pytest.raises(InputError, match="time_unit"):
        last_in_window(events, at=180, windows="2h")
    assert last_in_window(events, at="3h", windows="2h", time_unit="min").k_age.item() == 120
    durations = events.assign(time=pd.to_timedelta(events.time, unit="min"))
    assert last_in_window(durations, at="3h", windows="2h").k.item() == 4


def test_each_signal_is_numbers_or_words():
    labs = [(n, 1, "k", f"4,{n}") for n in range(1, 6)] + [(1, 2, "k", "hemolyzed")]
    words = [(1, 1, "pain", "Mild"), (1, 2, "pain", "None"), (2, 1, "pain", "Severe")]
    events = table(*labs, *words, (1, 1, "trop", "<0.1"), (2, 2, "k", "-1"))
    with pytest.warns(InputWarning, match="hemolyzed"):
        found = last_in_window(events, at=5, missing=-1)
    assert found.k.tolist() == [4.1, 4.2, 4.3, 4.4, 4.5]
    assert found.pain[:2].tolist() == ["None", "Severe"] and found.pain[2:].isna().all()
    assert found.trop[0] == 0.1


def test_ids_match_across_types_without_being_merged():
    events = table(("007", 1, "k", 1), ("7 ", 1, "k", 2), (str(2**60 + 1), 1, "k", 3))
    assert last_in_window(events, at(("7", 2), ("007", 2))).k.tolist() == [2, 1]
    with pytest.warns(InputWarning, match="1 of the 2 ids"):
        found = last_in_window(events, at((2**60 + 1, 2), (2**60, 2)))
    assert found.k[0] == 3 and np.isnan(found.k[1])
    assert last_in_window(table((7.0, 1, "k", 5)), at(("007", 2))).id.item() == "007"


def test_incomplete_rows_are_reported_and_samples_kept():
    events = table((1, 1, "k", 4), (1, None, "k", 9), (None, 1, "k", 9))
    with pytest.warns(InputWarning) as told:
        found = last_in_window(events, at((1, 5), (1, None), (None, 5)), {"k": 9, "kk": 9})
    assert found.k[0] == 4 and found.k[1:].isna().all() and found.kk.isna().all()
    assert [str(w.message)[:8] for w in told] == ["2 of the", "2 events", "No event"]


def test_no_carried_column_is_overwritten():
    with pytest.warns(InputWarning, match="weight_last"):
        found = last_in_window(table((1, 1, "weight", 70)), at((1, 2)).assign(Weight=80))
    assert (found.Weight[0], found.weight_last[0], found.weight_last_age[0]) == (80, 70, 1)


def test_other_names_containers_and_empty_tables(cohort):
    events, samples = cohort
    renamed = pl.from_pandas(events.set_axis(["pid", "t", "item", "result"], axis=1))
    found = last_in_window(
        renamed, pl.from_pandas(samples), id="pid", time="t", signal="item", value="result"
    )
    np.testing.assert_array_equal(found["a"].to_numpy(), last_in_window(*cohort).a)
    assert last_in_window(events, samples[:0], {"a": 1}).shape == (0, 5)
    assert last_in_window(events[:0], at=3).shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "samples' times"),
        ({"at": 1, "windows": "5m"}, "unit of time"),
        ({"at": 1, "windows": -1}, "0 or more"),
        ({"at": "2024-01-01"}, "times are numbers"),
        ({"at": "soon"}, "'soon'"),
        ({"at": 1, "value": "result"}, "no column 'result'"),
        ({"samples": pd.DataFrame({"id": [1]})}, "sample_time"),
    ],
)
def test_mistakes_are_named(cohort, options, message):
    with pytest.raises(InputError, match=message):
        last_in_window(cohort[0], **options)


def test_a_stream_is_not_held_in_memory():
    batch = table(*((n % 10, n, "k", n) for n in range(20_000)))
    tracemalloc.start()
    found = last_in_window((batch.assign(time=batch.time + n) for n in range(100)), at=1e9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.k.tolist() == list(range(19_990, 20_000))
    assert peak < 8e6  # the events' numbers alone take 48 MB


@pytest.mark.parametrize("kind", ["str", "string", "category", object, "Int64"])
def test_sorted_events_give_the_same_under_any_dtype(cohort, kind):
    events, samples = cohort
    together = events.sort_values(["id", "signal"], kind="stable")
    typed = together.astype({"id": kind, "signal": "str" if kind == "Int64" else kind})
    pd.testing.assert_frame_equal(last_in_window(typed, samples), last_in_window(events, samples))
