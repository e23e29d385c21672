"""Ridge regression."""

import numpy as np
from sklearn.linear_model import Ridge

from mgface_edge.domain import Floats


def ridge(inputs: Floats, targets: Floats, damping: float) -> tuple[Floats, Floats]:
    """Weights and bias for which inputs @ weights + bias is near `targets`. `damping` is free of the inputs' scale."""
    model = Ridge(damping * len(inputs) * inputs.var(0).mean()).fit(inputs, targets)
    return model.coef_.T.astype(np.float32), model.intercept_.astype(np.float32)
