"""A fit that fails must not pass for a fitted model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from steadfit import InputError, RobustImputer
from steadfit.methods import MaskRegressor, MFCLRegressor, NoiseInjector

X = pd.DataFrame({"a": np.arange(40.0) % 7, "b": np.arange(40.0) % 5})
y = X["a"] + np.arange(40) % 3 / 2


@pytest.mark.parametrize(
    "model",
    [
        MaskRegressor({"lab": ["absent"]}),
        MFCLRegressor(augment="much"),
        NoiseInjector(pca=9),
        RobustImputer(effort="heroic"),
    ],
)
def test_a_fit_that_fails_after_reading_the_table_leaves_it_unfitted(model):
    with pytest.raises(InputError):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        getattr(model, "predict" if hasattr(model, "predict") else "transform")(X)


def test_a_fit_that_is_refused_at_once_keeps_the_earlier_one():
    injector = NoiseInjector().fit(X)
    before = injector.transform(X)
    with pytest.raises(InputError, match=r"preset must be one of 'DP1', .*, not 'DP9'"):
        injector.set_params(preset="DP9").fit(X)
    pd.testing.assert_frame_equal(injector.transform(X), before)
