import numpy as np


def jacobi(steps, grid, scratch):
    """Relax the interior of `grid` towards the solution of Laplace's equation, in place."""
    rows, columns = grid.shape
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                scratch[i, j] = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                grid[i, j] = scratch[i, j]


def escape_time(c, limit):
    z = 0j
    for step in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4.0:
            return step
    return limit


def mandelbrot(width, height, limit=100):
    """The number of steps that each point of the usual view takes to escape."""
    image = np.empty((height, width), dtype=np.int32)
    for row in range(height):
        for column in range(width):
            c = complex(-2.0 + 3.0 * column / width, -1.25 + 2.5 * row / height)
            image[row, column] = escape_time(c, limit)
    return image


def life_step(cells):
    """One generation of Conway's game of life, on a torus."""
    rows, columns = cells.shape
    following = np.zeros_like(cells)
    for i in range(rows):
        for j in range(columns):
            alive = 0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    alive += int(cells[(i + di) % rows, (j + dj) % columns])
            # The count includes the cell itself.
            if alive == 3 or (alive == 4 and cells[i, j]):
                following[i, j] = 1
    return following
