"""From columns of states to the feature matrix, for training and serving alike."""
