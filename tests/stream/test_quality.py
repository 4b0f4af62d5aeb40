import numpy as np
import pytest
from sklearn import metrics

from hearthcast.stream.quality import Tally


def test_figures_summed_in_parts_match_scikit_learn():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.8, 0.8, 20_000).round(3).clip(0.001, 0.999)
    labels = (rng.random(len(chances)) < chances**2).astype(float)
    quality = Tally().add(chances[:7], labels[:7]).add(chances[7:], labels[7:]).quality()
    assert quality.auc == pytest.approx(metrics.roc_auc_score(labels, chances), abs=1e-9)
    assert quality.log_loss == pytest.approx(metrics.log_loss(labels, chances))
    assert quality.brier == pytest.approx(metrics.brier_score_loss(labels, chances))
    assert quality.calibration_error == pytest.approx((chances - labels).mean(), abs=1e-3)


def test_auc_of_one_outcome_is_not_a_number_made_up():
    assert Tally().add(np.array([0.0, 1.0]), np.array([1, 1])).quality().auc is None
