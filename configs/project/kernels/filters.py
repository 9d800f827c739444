import numpy as np


def exponential_average(x, weight=0.5):
    """The running average in which each new value has this weight."""
    if not 0 < weight <= 1:
        raise ValueError("the weight must be above 0 and at most 1")
    average = np.empty_like(x)
    for i in range(len(x)):
        average[i] = x[0] if i == 0 else average[i - 1] + weight * (x[i] - average[i - 1])
    return average
