import hashlib
import json
import pickle
import zipfile

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from steadfit import RobustClassifier, RobustImputer, load, predict_table, save
from steadfit.errors import InputError
from steadfit.store import file


@pytest.fixture
def members(ward):
    with zipfile.ZipFile(ward.model) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def write(tmp_path):
    def run(members, checksums=False, method=zipfile.ZIP_DEFLATED):
        if checksums:
            manifest = json.loads(members.pop("manifest.json"))
            manifest["sha256"] = {n: hashlib.sha256(b).hexdigest() for n, b in members.items()}
            members["manifest.json"] = json.dumps(manifest)
        with zipfile.ZipFile(tmp_path / "changed", "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "changed"

    return run


def test_the_file_is_json_lightgbm_text_and_safetensors(members):
    assert list(members)[:4] == ["manifest.json", "model.json", "arrays.safetensors", "trees/0.txt"]
    assert json.loads(members["manifest.json"])["format_version"] == 2
    assert members["trees/0.txt"].startswith(b"tree\n")


def test_saving_a_loaded_model_repeats_the_bytes(ward, tmp_path):
    save(load(ward.model), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == ward.model.read_bytes()


def test_a_pipeline_of_our_steps_comes_back(ward, tmp_path):
    X, y = ward.rows[["age", "creatinine", "smoker"]], ward.rows["outcome"]
    steps = RobustImputer(effort="fast"), "passthrough", RobustClassifier(effort="fast")
    save(pipeline := make_pipeline(*steps).fit(X, y), tmp_path / "model")
    table = predict_table(load(tmp_path / "model"), X)
    np.testing.assert_array_equal(table["probability"], pipeline.predict_proba(X)[:, 0])
    assert list(table["inputs_missing"]) == list(X["creatinine"].isna())


def test_foreign_and_unfitted_models_are_refused(ward, tmp_path):
    for model, message in [
        (LogisticRegression(), "LogisticRegression"),
        (make_pipeline(StandardScaler(), load(ward.model)), r"\['standardscaler'\] is a sklearn"),
        (RobustClassifier(), "not fitted"),
    ]:
        with pytest.raises(InputError, match=message):
            save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_file_cut_anywhere_is_an_error(ward, tmp_path):
    whole = ward.model.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 40).astype(int):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut short|not a steadfit model"):
            load(tmp_path / "cut")


def test_a_flipped_bit_is_an_error_or_changes_nothing(ward, tmp_path):
    whole, refused = ward.model.read_bytes(), 0
    for place in [*range(0, len(whole), len(whole) // 60), *range(len(whole) - 200, len(whole))]:
        (tmp_path / "flipped").write_bytes(
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        )
        try:
            model = load(tmp_path / "flipped")
        except InputError:
            refused += 1
        else:  # the bit was in a date or some other field of the zip that means nothing
            save(model, tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == whole
    assert refused > 100


@pytest.mark.parametrize("name", ["model.json", "arrays.safetensors", "trees/0.txt"])
def test_an_altered_or_missing_member_is_never_parsed(members, write, name):
    with pytest.raises(InputError, match="does not match its checksum"):
        load(write(members | {name: members[name][:-50]}))
    del members[name]
    with pytest.raises(InputError, match="damaged"):
        load(write(members))


def test_a_newer_format_says_to_upgrade(members, write):
    members["manifest.json"] = json.dumps({"format": "steadfit", "format_version": 3})
    with pytest.raises(InputError, match=r"format version 3.*upgrade"):
        load(write(members))


def test_the_size_is_checked_before_unpacking(members, write, monkeypatch):
    path = write(members | {"trees/0.txt": bytes(2**25)})
    monkeypatch.setattr(file, "MODEL_BYTES", 2**24)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked a member"))
    with pytest.raises(InputError, match="limit"):
        load(path)


def test_a_pickle_is_not_opened(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    (tmp_path / "model").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(InputError, match="not a steadfit model file"):
        load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "state",
    ['{"class": "os.system", "state": null}', '{"what": 1}', "[1]", "[" * 100_000],
    ids=["foreign class", "unknown kind", "no estimator", "deep"],
)
def test_right_checksums_do_not_excuse_wrong_contents(members, write, state):
    with pytest.raises(InputError):
        load(write(members | {"model.json": state.encode()}, checksums=True))


def test_a_members_name_is_never_used_as_a_path(members, write, tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    load(write(members | {"../outside.txt": b"text"}, checksums=True))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["changed", "inner"]
