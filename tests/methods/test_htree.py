import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import steadfit
from steadfit.damage import Draws
from steadfit.errors import InputError
from steadfit.learn.standard import Standardiser
from steadfit.methods import HTreeVAE
from steadfit.methods.autoencoder.layout import Batch, Layout
from steadfit.methods.htree.network import HTreeNetwork
from steadfit.nn.dense import dense, draw_weights, stack
from steadfit.table import Cells

PAIRS = {"said": "weight", "told": "stage"}
SMALL = {"width": 24, "members": 2, "learning_rate": 0.02}
TINY = {"width": 4, "depth": 1, "members": 1, "epochs": 1}


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    size, noise = rng.normal(size=rows), rng.normal(size=(6, rows))
    stage = rng.choice(["I", "II", "III"], rows)
    return pd.DataFrame(
        {
            "a": size + 0.5 * noise[0],
            "b": noise[1],
            "twin": noise[1] + 0.2 * noise[2],
            "large": np.where(size + 0.2 * noise[3] > 0, "yes", "no"),
            "said": 65 + 9 * size + 3 * noise[4],
            "weight": 70 + 10 * size,
            "told": np.where(rng.random(rows) < 0.25, "I", stage),
            "stage": stage,
        }
    )


def validated(table, rows):
    table = table.copy()
    table.loc[rows:, list(PAIRS.values())] = np.nan
    return table


@pytest.fixture(scope="module")
def model():
    return HTreeVAE(PAIRS, epochs=90, members=2).fit(validated(patients(1000, 0), 300))


@pytest.fixture(scope="module")
def truth():
    return patients(600, 1)


@pytest.fixture
def new(truth):
    return truth.drop(columns=list(PAIRS.values()))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_gaps_are_filled_from_the_row_with_sds_that_cover(model, truth, new):
    holed = new.assign(twin=np.nan, large=None)
    filled, sd = model.transform(holed), model.transform_sd(holed)
    assert rmse(filled["twin"], truth["twin"]) < 0.35  # 0.2 at best, 1 from the mean
    assert (filled["large"] == truth["large"]).mean() > 0.8
    assert 0.9 < ((filled["twin"] - truth["twin"]).abs() < 1.96 * sd["twin"]).mean() < 0.999
    assert model.transform_sd(holed.assign(b=np.nan))["twin"].mean() > 2 * sd["twin"].mean()


def test_an_accurate_number_is_completed_and_the_recorded_one_kept(model, truth, new):
    filled = model.transform(new)
    pd.testing.assert_frame_equal(filled[new.columns], new)
    line = LinearRegression().fit(truth[["said"]], truth["weight"]).predict(truth[["said"]])
    assert rmse(filled["weight"], truth["weight"]) < 0.95 * rmse(line, truth["weight"])


@pytest.mark.parametrize("lost", [{}, {"said": np.nan}])
def test_the_corrections_sd_covers_with_or_without_a_reading(model, truth, new, lost):
    rows = new.assign(**lost)
    misses = (model.transform(rows)["weight"] - truth["weight"]).abs()
    assert 0.9 < (misses < 1.96 * model.transform_sd(rows)["weight"]).mean() < 0.999


def test_a_misrecorded_label_gets_the_chances_of_bayes_rule(model, new):
    chances = model.transform_proba(new, "stage").groupby(new["told"]).mean()
    expected = [[2 / 3, 1 / 6, 1 / 6], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(chances[["I", "II", "III"]], expected, atol=0.1)


def test_thirty_validated_rows_do_as_well_as_regression_calibration(truth, new):
    train = validated(patients(300, 2), 30)
    line = LinearRegression().fit(train[["said"]][:30], train["weight"][:30])
    filled = HTreeVAE(PAIRS, epochs=10, **SMALL).fit(train).transform(new)
    assert rmse(filled["weight"], truth["weight"]) < rmse(
        line.predict(new[["said"]]), truth["weight"]
    )


def test_draws_keep_two_missing_columns_related(model, new):
    first, second = model.sample(new.assign(b=np.nan, twin=np.nan), 2)
    assert first["b"].corr(first["twin"]) > 0.85  # 0.98 in truth; drawn one by one it would be 0
    assert 0.85 < first["b"].std() < 1.2
    assert abs(first["b"].corr(second["b"])) < 0.25
    assert first.notna().all(axis=None) and first["said"].equals(new["said"])


def test_scores_tell_columns_that_can_be_imputed(model):
    assert (model.scores_.loc[["twin", "weight"], "skill"] > 0.4).all()


def test_a_rows_result_is_its_own(model, new):
    holed = new.assign(a=np.nan)
    pd.testing.assert_frame_equal(model.transform(holed[7:8]), model.transform(holed)[7:8])
    routes = model.subgroups(holed)
    assert model.subgroups(holed[7:8]) == routes[7]
    assert len(set(routes)) > 1 and set(routes) <= set(range(8))
    assert model.embed(holed).shape[0] == len(holed)
    assert model.subgroups(holed[:0]).shape == (0,)


def test_a_saved_model_fills_the_same_without_torch(model, new, tmp_path):
    steadfit.save(model, path := tmp_path / "htree.steadfit")
    pd.testing.assert_frame_equal(steadfit.load(path).transform(new), model.transform(new))
    code = "import sys, steadfit; steadfit.load(sys.argv[1]).transform({'a': 1.0}); "
    code += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-W", "ignore", "-c", code, path], check=True)


@pytest.mark.parametrize("draws", [1, 4])
def test_the_papers_network_alone_improves_on_the_reading(truth, new, draws):
    model = HTreeVAE(
        PAIRS,
        preset="paper",
        width=24,
        epochs=30,
        learning_rate=0.01,
        anneal=True,
        importance_draws=draws,
    ).fit(validated(patients(600, 0), 300))
    filled = model.transform(new)
    assert model.corrections_ is None
    assert rmse(filled["weight"], truth["weight"]) < 0.8 * rmse(new["said"], truth["weight"])
    assert model.transform(new[3:4])["weight"].item() == pytest.approx(filled["weight"][3])


@pytest.mark.parametrize("draws", [1, 3])
def test_the_loss_is_the_stated_formula(draws):
    """Columns: clean, recorded, accurate, a clean category. One branch takes out the routing."""
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(9, 3)), np.arange(9) % 3])
    values[:4, 2] = values[5, 0] = np.nan
    cells = Cells.exact(values, levels=(0, 0, 0, 3))
    standard = Standardiser.fit(cells)
    layout = Layout.of(standard, [[1, 2]])
    network = HTreeNetwork(width=5, branches=1, latent=2, beta=0.3, importance_draws=draws)
    w = {k: v.astype(float) for k, v in draw_weights(network.plan(layout), rng, 1).items()}
    known, x = 1.0 * ~cells.missing, standard.transform(cells)
    batch, emphasis = Batch.of(x[None], known[None], 1.0, layout), np.array([1, 1, 5.4, 1])

    class Fixed(Draws):
        def normal(self, shape):
            return torch.tensor(noise[None])

    noise = rng.normal(size=(draws, 9, 2))
    loss = network.loss(
        {name: torch.tensor(value) for name, value in w.items()},
        Batch(*map(torch.tensor, batch)),
        torch.tensor(emphasis),
        Layout(*map(torch.tensor, layout)),
        Fixed(0, torch.tensor(x)),
        0.0,
    )

    q = network.encode(w, batch.x, batch.seen)
    mean, log_var = np.split(dense(q.context, w, "prior"), 2, axis=-1)
    posterior, prior = (
        stats.norm(q.mean, np.exp(q.log_var / 2)),
        stats.norm(mean, np.exp(log_var / 2)),
    )
    z = q.mean + posterior.std() * noise
    out = stack(z, w, "decoder", linear_end=True)
    numbers = -stats.norm(out[..., :3], 1.01**0.5).logpdf(x[:, :3]) - np.log(2 * np.pi) / 2
    logits = out[..., 3:]  # the three levels are equally common
    label = logsumexp(logits, axis=-1) - logits[:, np.arange(9), np.arange(9) % 3]
    odds = np.exp(dense(np.concatenate([z, q.context.repeat(draws, 0)], axis=-1), w, "mask"))
    mask = -stats.bernoulli(odds / (1 + odds)).logpmf(known)[..., [0, 1, 3]].sum(-1)
    misfit = (numbers * known[:, :3]) @ [1, 1e-3, 0] + label + mask
    accurate = 5.4 * numbers[..., 2] * known[:, 2]
    if draws == 1:
        pair = (torch.distributions.Normal(*map(torch.tensor, d.args)) for d in (posterior, prior))
        expected = (
            misfit + accurate + 0.3 * torch.distributions.kl_divergence(*pair).numpy().sum(-1)
        )
    else:
        log_weights = -misfit / 0.3 + (prior.logpdf(z) - posterior.logpdf(z)).sum(-1)
        expected = -0.3 * logsumexp(log_weights, axis=0, b=1 / draws)
        expected += (softmax(log_weights, axis=0) * accurate).sum(axis=0)
    assert loss.item() == pytest.approx(expected.mean())


def test_awkward_tables_get_a_whole_result():
    table = patients(6, 0)[["a", "large"]].assign(same=3.0, lone=[1.5] + [np.nan] * 5)
    filled = HTreeVAE(epochs=3).fit(table).transform(table.assign(same=np.nan, a=1e9))
    assert (filled["same"] == 3).all() and (filled["lone"] == 1.5).all()


@pytest.mark.parametrize(
    "setting", [{"beta": 0}, {"branches": 0}, {"preset": "x"}, {"members": 1.5}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        HTreeVAE(**setting).fit(patients(20, 0))


def test_scikit_learn_checks():
    check_estimator(HTreeVAE(**TINY))
