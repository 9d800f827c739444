"""Kernels whose outer loop is a `prange`, so that they build for GPUs as well as CPUs."""

import math

prange = range


def saxpy(a, x, y):
    """Add `a * x` to `y`."""
    for i in prange(len(y)):
        y[i] += a * x[i]


def heat_step(grid, out, rate=0.25):
    """Write one step of diffusion into the interior of `out`."""
    rows, columns = grid.shape
    if out.shape != grid.shape:
        raise ValueError("the grids differ in shape")
    # One loop over the cells gives neighbouring threads neighbouring elements.
    for cell in prange(max(rows - 2, 0) * max(columns - 2, 0)):
        i, j = 1 + cell // (columns - 2), 1 + cell % (columns - 2)
        around = grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1]
        out[i, j] = grid[i, j] + rate * (around - 4 * grid[i, j])


def _normal_cdf(x):
    return 0.5 * math.erfc(-x / math.sqrt(2.0))


def black_scholes(spot, strike, years, rate, volatility, price):
    """Write the price of each European call option."""
    for i in prange(len(price)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + rate * years[i]) / spread + spread / 2
        price[i] = spot[i] * _normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * _normal_cdf(d - spread)


def csr_matvec(values, columns, starts, x, y):
    """Write the product of a sparse matrix and `x` into `y`."""
    for row in prange(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


def _escape_time(c, limit):
    z = 0j
    for step in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4.0:
            return step
    return limit


def mandelbrot(corner, pixel, limit, image):
    """Write the number of steps that each point takes to escape."""
    height, width = image.shape
    for k in prange(height * width):
        row, column = divmod(k, width)
        image[row, column] = _escape_time(corner + complex(column * pixel, row * pixel), limit)


def dot(x, y):
    """The sum of the products of the elements."""
    total = 0.0
    for i in prange(len(x)):
        total += x[i] * y[i]
    return total


def extremes(x):
    """The least and the greatest number, and whether any element is not a number."""
    low, high, has_nan = math.inf, -math.inf, False
    for i in prange(len(x)):
        value = float(x[i])
        low, high = min(low, value), max(high, value)
        if math.isnan(value):
            has_nan = True
    return low, high, has_nan


def histogram(values, low, high, counts):
    """Count the values from `low` up to `high`, in bins of equal width."""
    for i in prange(len(values)):
        if low <= values[i] < high:
            k = int((values[i] - low) / (high - low) * len(counts))
            counts[min(k, len(counts) - 1)] += 1


def summarize_groups(groups, weights, levels, totals, peaks):
    """For each group, the sum of its weights and the highest of its levels."""
    for i in prange(len(groups)):
        k = groups[i]
        totals[k] += weights[i]
        peaks[k] = max(peaks[k], levels[i])


def transpose(a, out):
    """Write the rows of `a` into the columns of `out`."""
    for i in prange(out.shape[0]):
        for j in prange(out.shape[1]):
            out[i, j] = a[j, i]


def normalize(x):
    """Scale `x` to a length of one, and return the length that it had."""
    length = math.sqrt(dot(x, x))
    if length > 0:
        for i in prange(len(x)):
            x[i] /= length
    return length


def diffuse(grid, spare, steps):
    """Take steps of diffusion from one array to the other and back. The last of an even number writes `grid`."""
    for _ in range(steps):
        heat_step(grid, spare)
        grid, spare = spare, grid
