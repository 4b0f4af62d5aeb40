"""Turns LightGBM's splits into masks: numbered yes-or-no questions about a state, each asked only once.

There are two kinds. A test asks whether a feature is above a threshold. A pick takes the answer of
one of two earlier masks, as a third decides. Missing values, categories and the paths into deep
trees are all spelt with those, so that a kernel needs to know nothing else.
"""

import numpy as np

NO, YES = 0, 1

# LightGBM reads any value within this of zero as zero.
_ZERO = float(np.float32(1e-35))
_MISSING_IS_ZERO, _MISSING_IS_NAN = 1, 2


def _float32_at_most(value: float) -> float:
    """Rounded down, so that a float32 is above the result exactly when it is above the value."""
    with np.errstate(over="ignore"):
        rounded = np.float32(value)
        return float(rounded if float(rounded) <= value else np.nextafter(rounded, np.float32("-inf")))


def _just_below(value: float) -> float:
    return float(np.nextafter(value, -np.inf))


class Masks:
    def __init__(self) -> None:
        self.tests: dict[tuple[int, float, bool], int] = {}
        self.picks: dict[tuple[int, int, int], int] = {}

    def __len__(self) -> int:
        return 2 + len(self.tests) + len(self.picks)

    def above(self, feature: int, threshold: float, nan_passes: bool = False) -> int:
        return self.tests.setdefault((feature, _float32_at_most(threshold), nan_passes), len(self))

    def pick(self, condition: int, yes: int, no: int) -> int:
        if condition == YES or yes == no:
            return yes
        if condition == NO:
            return no
        return condition if (yes, no) == (YES, NO) else self.picks.setdefault((condition, yes, no), len(self))

    def numerical(self, feature: int, threshold: float, decision_type: int) -> int:
        """Whether a numerical split sends a state right."""
        missing, missing_goes_right = decision_type >> 2, not decision_type & 2
        if -_ZERO <= threshold < _ZERO:
            threshold = _just_below(-_ZERO) if threshold < 0 else _ZERO
        if missing == _MISSING_IS_NAN:
            return self.above(feature, threshold, missing_goes_right)
        # In the other two modes, NaN is read as zero.
        right = self.above(feature, threshold, threshold < 0)
        if missing != _MISSING_IS_ZERO:
            return right
        zero = self.pick(self.above(feature, _ZERO), NO, self.above(feature, _just_below(-_ZERO), True))
        return self.pick(zero, YES if missing_goes_right else NO, right)

    def categorical(self, feature: int, categories: int) -> int:
        """Whether a value, cut to a whole number, is outside a bit set. NaN and negatives are."""
        right, edges = YES, categories ^ (categories << 1)
        for category in range(edges.bit_length()):
            if edges >> category & 1:
                reached = self.above(feature, _just_below(category) if category else -1.0)
                right = self.pick(reached, NO if categories >> category & 1 else YES, right)
        return right
