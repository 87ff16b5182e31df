import pickle

import numpy as np
import pandas as pd
import pytest

from steadfit import InputError, damage


def patients(rows, seed, sicker=0.0):
    rng = np.random.default_rng(seed)
    illness = rng.normal(sicker, 1, (rows, 1))
    values = 0.8 * illness + 0.6 * rng.normal(size=(rows, 5))
    return pd.DataFrame(values, columns=["crp", "wbc", "alt", "alp", "urea"])


HOME = patients(4000, 0)


def learnt(site):
    return damage.LikeSite(site).fit(HOME)


def test_a_site_like_the_training_one_loses_nothing():
    assert learnt(patients(1000, 1)).apply(HOME).rate == 0


def test_absent_columns_panels_and_rates_are_copied():
    site = patients(2000, 1).drop(columns="urea")
    site.loc[np.random.default_rng(0).random(2000) < 0.4, ["alt", "alp"]] = np.nan
    gaps = learnt(site.rename(columns={"crp": "CRP "})).apply(HOME).table.isna()
    assert gaps.mean().tolist() == pytest.approx([0, 0, 0.4, 0.4, 1], abs=0.04)
    assert gaps.alt.equals(gaps.alp)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cut_off_is_placed_where_the_sites_values_end(sign):
    site = patients(200, 1)
    gaps = learnt(site.mask(sign * site > 0.3)).apply(HOME).table.isna().to_numpy()
    assert gaps[sign * HOME > 0.6].mean() > 0.97
    assert gaps[sign * HOME < 0].mean() < 0.1


@pytest.mark.parametrize("softness", [1e-6, 0.5])
def test_the_loss_of_high_values_is_learnt(softness):
    site = patients(2000, 1)
    site["crp"] = site.crp.mask(site.crp > np.random.default_rng(0).logistic(0.3, softness, 2000))
    rule = learnt(site)
    gaps = rule.apply(HOME).table.crp.isna()
    assert gaps[HOME.crp > 1].mean() > 0.75
    assert gaps[HOME.crp < -0.5].mean() < 0.25
    assert "loses high values of 'crp'" in rule.describe(tuple(HOME))


@pytest.mark.parametrize("lost", [0, 1])
def test_a_flag_that_is_only_ever_recorded_one_way_is_learnt(lost):
    home, site = (table.assign(flag=(table.crp > 0.5) * 1.0) for table in (HOME, patients(300, 1)))
    rule = damage.LikeSite(site.assign(flag=site.flag.mask(site.flag == lost))).fit(home)
    gaps = rule.apply(home).table.flag.isna()
    assert (gaps == (home.flag == lost)).mean() > 0.9


@pytest.mark.parametrize("rate", [0, 0.3, 0.6])
@pytest.mark.parametrize("sicker", [-0.9, -0.4, 0.7])
def test_another_case_mix_is_not_taken_for_censoring(sicker, rate):
    rule = learnt(damage.RandomCells(rate).apply(patients(2000, 1, sicker)).table)
    assert rule.curves_ == {}
    assert rule.apply(HOME).rate == pytest.approx(rate, abs=0.03)


def test_a_profile_stands_in_for_the_rows_and_holds_none_of_them():
    site = damage.Tail(0.3).apply(patients(500, 1)).table
    site["name"] = [f"Patient number {i} of the ward" for i in range(500)]
    text = damage.SiteProfile.of(site).to_json()
    from_text = learnt(damage.SiteProfile.from_json(text))
    assert from_text.apply(HOME).table.equals(learnt(site).apply(HOME).table)
    assert "Patient" not in text
    assert not any(f"{value:.5f}"[:-1] in text for value in site.crp.dropna())
    assert len(pickle.dumps(damage.LikeSite(site))) < 2000


def test_unusable_sites_and_profiles_are_refused():
    with pytest.raises(InputError, match="at least 20 rows"):
        damage.LikeSite(HOME[:5])
    with pytest.raises(InputError, match="none of the columns"):
        learnt(HOME.add_prefix("other_"))
    with pytest.raises(InputError, match="not a site profile"):
        damage.SiteProfile.from_json("[1]")
