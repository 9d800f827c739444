import numpy as np


def softmax(x):
    """Turn scores along the last axis into probabilities."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, gain, bias, epsilon=1e-5):
    """Give each row zero mean and unit variance, then scale and shift it."""
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + epsilon) * gain + bias


def gelu(x):
    """The Gaussian error linear unit, in its tanh form."""
    return 0.5 * x * (1.0 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def attention(queries, keys, values):
    """Scaled dot-product attention, for a batch of heads."""
    scores = queries @ keys.transpose(0, 2, 1) / queries.shape[-1] ** 0.5
    return softmax(scores) @ values


def conv_pool(images, weights, bias):
    """Convolve channels-last images, apply ReLU, and keep the largest of each 2 by 2 block."""
    batch, height, width, _ = images.shape
    size, filters = weights.shape[0], weights.shape[3]
    rows, columns = height - size + 1, width - size + 1
    out = np.zeros((batch, rows, columns, filters), dtype=images.dtype)
    for i in range(size):
        for j in range(size):
            out += images[:, i : i + rows, j : j + columns, :] @ weights[i, j]
    out = np.maximum(out + bias, 0)
    return out.reshape(batch, rows // 2, 2, columns // 2, 2, filters).max(axis=(2, 4))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(inputs, input_weights, hidden_weights, bias):
    """The last hidden state of a long short-term memory layer."""
    n = hidden_weights.shape[0]
    hidden = np.zeros((inputs.shape[1], n))
    cell = np.zeros_like(hidden)
    for x in inputs:
        gates = x @ input_weights + hidden @ hidden_weights + bias
        cell = _sigmoid(gates[:, :n]) * cell + _sigmoid(gates[:, n : 2 * n]) * np.tanh(gates[:, 2 * n : 3 * n])
        hidden = _sigmoid(gates[:, 3 * n :]) * np.tanh(cell)
    return hidden
