import pytest

from steadfit import damage
from steadfit.stress.suite import Suite, includes_default
from steadfit.table import Schema


@pytest.fixture(scope="module")
def build(cohort):
    cells = Schema.infer(cohort.X).encode(cohort.X)
    suite = Suite(cells, {"lab": ["a", "b"]}, ["twin", "a"], lambda: cells.names, False)
    return lambda damages: suite.build(damages, {})[1:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("random-cells=0.1,0.5", [damage.RandomCells(0.1), damage.RandomCells(0.5)]),
        ("Low values=0.3@A, junk", [damage.Tail(0.3, "low", ["a", "junk"])]),
        ("without=lab", [damage.Columns(["a", "b"])]),
        ("device=-1", [damage.Device(-1.0)]),
        ("driven-by=0.3@junk", [damage.DrivenBy("junk", 0.3)]),
        ("declared-noise=2", [damage.Noise(2.0, known=True)]),
        ("strongest-columns=1", [damage.Columns(["twin"])]),
        ("noise=1e+0+without=a", [damage.Noise(1.0) + damage.Columns(["a"])]),
    ],
)
def test_words_name_damages(build, text, expected):
    assert [each.damage for each in build(text)] == expected


def test_different_damages_never_share_a_key_or_a_curve(build, cohort):
    given = [
        damage.Clean(),
        damage.Noise(1.0),
        damage.Noise(1.0),
        damage.Noise(2.0),
        damage.Noise(1.0, distribution="laplace"),
        damage.Noise((0.5, 1.5)),
        damage.Columns(["b", "a"]),
        damage.LikeSite(cohort.X.drop(columns="a")),
        damage.LikeSite(cohort.X.drop(columns="b")),
        {"mine": damage.Swap(0.1)},
    ]
    assert [(each.name, each.level, each.kind) for each in build(given)] == [
        ("noise", 1, "sweep"),
        ("noise", 2, "sweep"),
        ("noise (distribution laplace)", 1, "single"),
        ("noise (2)", 1, "single"),
        ("without lab panel", 1, "panel"),
        ("like the site", 1, "single"),
        ("like the site (2)", 1, "single"),
        ("mine", 0.1, "single"),
    ]


def test_default_noise_spares_small_codes(build):
    noise = next(each.damage for each in build(None) if each.name == "noise")
    assert noise.columns == ["a", "b", "twin", "junk"]


@pytest.mark.parametrize(
    ("damages", "expected"),
    [
        (None, True),
        (("default", "noise"), True),
        ("Default", True),
        (["noise"], False),
        ([], False),
    ],
)
def test_the_default_suite_is_recognised_however_it_is_asked_for(damages, expected):
    assert includes_default(damages) is expected
