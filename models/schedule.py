"""The learning rate over a training run."""

_WARM_UP, _FLOOR = 0.05, 0.1  # shares of the steps, and of the learning rate


def rate(peak: float, step: int, steps: int) -> float:
    """Up, then down, linearly."""
    return peak * min((step + 1) / (_WARM_UP * steps), 1 - (1 - _FLOOR) * step / steps)
