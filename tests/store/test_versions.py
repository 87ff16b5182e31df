"""Files of every released format open for ever, and give the outputs that they gave."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import steadfit
from steadfit import methods, save
from steadfit.store.registry import ESTIMATORS
from tests.store.make_fixtures import FOLDER, new_rows, opened, outputs

pytestmark = pytest.mark.filterwarnings("ignore::steadfit.errors.InputWarning")

FILES = sorted(FOLDER.parent.glob("version*/*.steadfit"))

# Forgets the package before each file, so that no earlier import can have registered a class.
EACH_ALONE = """
import sys
for path in sys.argv[1:]:
    for name in [name for name in sys.modules if name.startswith("steadfit")]:
        del sys.modules[name]
    from steadfit import load
    print(type(load(path)).__name__)
"""


def test_every_public_estimator_is_storable():
    public = [getattr(home, name) for home in (steadfit, methods) for name in home.__all__]
    assert {each.__name__ for each in public if hasattr(each, "get_params")} == set(ESTIMATORS)


def test_every_estimator_has_a_stored_file():
    assert {path.stem for path in FILES} == set(ESTIMATORS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_file_gives_its_stored_outputs(path):
    found = outputs(opened(path.stem, path.parent), new_rows(path.stem))
    expected = pd.read_parquet(path.with_suffix(".parquet"))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4, atol=1e-5)


def test_a_migrated_network_can_be_saved_again(tmp_path):
    model, X = opened("RobustClassifier"), new_rows("RobustClassifier")
    save(model, tmp_path / "RobustClassifier.steadfit")
    again = opened("RobustClassifier", tmp_path)
    pd.testing.assert_frame_equal(outputs(again, X), outputs(model, X))


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "ImageScorer"])
def test_threads_share_a_model_and_leave_it_unchanged(name, tmp_path):
    model, X = opened(name), new_rows(name)
    expected = outputs(opened(name), X)
    save(model, tmp_path / "before")
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: outputs(model, X), range(4)):
            pd.testing.assert_frame_equal(found, expected)
    save(model, tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_each_file_opens_with_nothing_imported_beforehand():
    done = subprocess.run(
        [sys.executable, "-c", EACH_ALONE, *FILES], capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == [path.stem for path in FILES], done.stderr
