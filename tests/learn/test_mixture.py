import numpy as np
import pytest
from scipy.stats import multivariate_normal

from steadfit.learn.batched import invert_
from steadfit.learn.mixture import FEWEST, Mixture
from steadfit.robust.filling.growing import plans


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(3, 4, 6))
    covariance = roots @ roots.mT / 6 + 0.1 * np.eye(4)
    count = np.array([20.0, 30.0, 50.0])
    return Mixture(count, rng.normal(size=(3, 4)), covariance, np.zeros(3, int), 0.0)


def textbook(mixture, row):
    """Return each component's weight, completed row and covariance, by the Schur complement."""
    gap, seen = np.isnan(row), ~np.isnan(row)
    weights, rows, covariances = [], [], []
    for count, mean, cov in zip(mixture.count, mixture.mean, mixture.covariance, strict=True):
        inner = cov[np.ix_(seen, seen)]
        slope = cov[:, seen] @ np.linalg.inv(inner)
        density = multivariate_normal(mean[seen], inner).pdf(row[seen]) if not gap.all() else 1
        weights.append(count * density)
        rows.append(mean + slope @ (row - mean)[seen])
        covariances.append(cov - slope @ cov[seen])
    return np.array(weights) / sum(weights), np.array(rows), np.array(covariances)


@pytest.fixture(scope="module")
def z():
    rng = np.random.default_rng(1)
    return np.where(
        rng.random((60, 4)) < np.linspace(0, 1, 60)[:, None], np.nan, rng.normal(size=(60, 4))
    )


def test_moments_match_the_textbook(mixture, z):
    for row, mean, variance in zip(z, *mixture.moments(z), strict=True):
        weight, rows, covariances = textbook(mixture, row)
        assert mean == pytest.approx(weight @ rows)
        second = np.einsum("kii->ki", covariances) + (rows - mean) ** 2
        assert variance == pytest.approx(weight @ second, abs=1e-9)


def test_a_step_of_em_matches_the_textbook(mixture, z):
    weight, rows, within = map(np.array, zip(*(textbook(mixture, row) for row in z), strict=True))
    count = weight.sum(0)
    mean = np.einsum("nk,nkd->kd", weight, rows) / count[:, None]
    outer = (rows - mean)[..., None] * (rows - mean)[..., None, :] + within
    covariance = np.einsum("nk,nkij->kij", weight, outer) / count[:, None, None]
    step = mixture.improved(z)
    assert step.count == pytest.approx(count)
    assert step.mean == pytest.approx(mean)
    assert step.covariance == pytest.approx(covariance + 1e-3 * np.eye(4), abs=1e-5)


def test_members_are_averaged(mixture, z):
    other = mixture.improved(z)
    expected = (mixture.moments(z)[0] + other.moments(z)[0]) / 2
    assert mixture.joined(other).moments(z)[0] == pytest.approx(expected)


def test_draws_have_the_conditional_covariance(mixture):
    row = np.array([0.5, np.nan, np.nan, np.nan])
    weight, rows, covariances = textbook(mixture, row)
    apart = rows - weight @ rows
    drawn = mixture.draw(np.tile(row, (20_000, 1)), np.random.default_rng(0))
    expected = np.tensordot(weight, covariances, 1) + (apart.T * weight) @ apart
    assert np.cov(drawn.T) == pytest.approx(expected, abs=0.06)


def test_one_gaussian_reaches_the_regression_in_a_mostly_missing_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = np.where(x > 1, 0.8 * x + 0.6 * rng.normal(size=2000), np.nan)
    y[:60] = 0.8 * x[:60] + 0.6 * rng.normal(size=60)
    covariance = Mixture.single(np.column_stack([x, y])).covariance[0]
    slope = np.polyfit(x[~np.isnan(y)], y[~np.isnan(y)], 1)[0]
    assert covariance[0, 1] / covariance[0, 0] == pytest.approx(slope, abs=0.03)


def test_resampled_means_vary_by_their_standard_error():
    one = Mixture(np.array([4000.0]), np.zeros((1, 2)), np.eye(2)[None], np.zeros(1, int), 0.5)
    rng = np.random.default_rng(0)
    means = [one.resampled(np.array([1, 0.25]), rng).mean[0] for _ in range(60)]
    assert np.std(means, axis=0) == pytest.approx([4000**-0.5, 1000**-0.5], rel=0.25)


def test_no_component_describes_a_few_rows():
    rng = np.random.default_rng(0)
    z = rng.standard_t(2, size=(200, 3))
    assert Mixture.single(z).split(z, 3, 30, 1.0, rng).count.min() >= FEWEST


@pytest.mark.parametrize(("m", "n"), [(3, 40), (8, 2), (8, 40), (45, 40)])
def test_batched_inverse(m, n):
    roots = np.random.default_rng(0).normal(size=(n, 1, m, 2 * m))
    stack = roots @ roots.mT
    matrices = np.moveaxis(stack, (2, 3), (0, 1)).copy()
    assert invert_(matrices) == pytest.approx(np.linalg.slogdet(stack)[1])
    assert np.moveaxis(matrices, (0, 1), (2, 3)) == pytest.approx(np.linalg.inv(stack), abs=1e-9)


def test_a_table_that_is_mostly_categories_plans_fewer_mixtures():
    z = np.zeros((2000, 40))
    components = {
        numbers: sum(plan.members * plan.size for plan in plans(z, numbers, seconds=0.4))
        for numbers in (40, 10, 5, 2, 0)
    }
    assert components[40] == components[10] > components[5] > components[2] == components[0] > 0
