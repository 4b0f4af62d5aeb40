"""The baseline of one LightGBM model, tuned by random search, on the default recipe's features."""

import lightgbm as lgb
import numpy as np

from hearthcast.batch.states.twin_net import SUMS
from hearthcast.stream.features.catalogue import HEROES
from hearthcast.stream.process.threads import cpu_budget

TRIALS = 16
CHOICES = {
    "num_leaves": [4, 8, 16, 32, 64],
    "min_data_in_leaf": [50, 200, 500, 1500],
    "feature_fraction": [0.1, 0.2, 0.4, 0.7],
    "bagging_fraction": [0.5, 0.8, 1.0],
    "lambda_l2": [1, 30, 300],
    "extra_trees": [False, True],
    "categories": [False, True],
}
SEARCH_RATE, FINAL_RATE = 0.12, 0.03


def tuned_forests(matrix, names, labels, games):
    """Two predictors, without and with the learnt card vectors, of which the benchmark credits the better.

    Those vectors were fitted to these games, so the search cannot judge them.
    """
    rng, plain = np.random.default_rng(0), [row for row, name in enumerate(names) if name not in SUMS]
    testing = rng.permutation(games.max() + 1)[games] % 4 == 0

    def train(settings, rate, rounds, rows, states, **options):
        settings = dict(settings)
        categories = [rows.index(names.index(name)) for name in HEROES if settings["categories"]]
        del settings["categories"]
        fixed = {"objective": "binary", "bagging_freq": 1, "max_bin": 127, "force_col_wise": True, "verbosity": -1}
        data = lgb.Dataset(matrix[rows][:, states].T, labels[states], categorical_feature=categories)
        if not states.all():
            options["valid_sets"] = [data.create_valid(matrix[rows][:, ~states].T, labels[~states])]
            options["callbacks"] = [lgb.early_stopping(30, verbose=False)]
        return lgb.train(
            {**fixed, **settings, "learning_rate": rate, "num_threads": cpu_budget()}, data, rounds, **options
        )

    trials = []
    for _ in range(TRIALS):
        settings = {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
        found = train(settings, SEARCH_RATE, 3000, plain, ~testing)
        trials.append((found.best_score["valid_0"]["binary_logloss"], found.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    # It now has a third more games to learn from.
    rounds = round(1.15 * rounds * SEARCH_RATE / FINAL_RATE)

    def predictor(rows):
        booster = train(settings, FINAL_RATE, rounds, rows, np.ones_like(testing))
        return lambda matrix: booster.predict(matrix[rows].T)

    return [predictor(plain), predictor(list(range(len(names))))]
