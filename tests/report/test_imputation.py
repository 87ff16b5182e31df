import re

import numpy as np
import pandas as pd

from steadfit import RobustImputer
from steadfit.report import drawing, imputation_report


def test_labels_that_differ_only_in_spelling_count_as_recorded_rightly(monkeypatch):
    monkeypatch.setattr(drawing, "panel_svg", lambda panel, columns: b"")
    truth = np.resize(["never", "former", "current"], 60)
    said = np.where(np.arange(60) < 6, np.roll(truth, 1), truth)
    X = pd.DataFrame({"said": np.char.upper(said), "checked": truth})
    page = imputation_report(RobustImputer({"said": "checked"}, effort="fast").fit(X), X)
    table = page[page.index("Error against the accurate value") :]
    assert re.findall(r"[\d.]+%", table)[0] == "10.0%"
