"""Monte Carlo, a spectral method, and simulations with state."""

import enum
import math
from dataclasses import dataclass

import numpy as np


def price_option(rng, paths, steps):
    """The mean payoff of an Asian call, at the money."""
    total, step = 0.0, 1 / max(steps, 1)
    for _ in range(paths):
        price, mean = 1.0, 0.0
        for _ in range(steps):
            price *= math.exp(-0.02 * step + 0.2 * math.sqrt(step) * rng.standard_normal())
            mean += price * step
        total += max(mean - 1.0, 0.0)
    return total / paths


def ising_sweeps(rng, spins, beta, sweeps):
    rows, columns = spins.shape
    for _ in range(sweeps):
        for i in range(rows):
            for j in range(columns):
                around = spins[i - 1, j] + spins[(i + 1) % rows, j] + spins[i, j - 1] + spins[i, (j + 1) % columns]
                if rng.random() < np.exp(-2 * beta * spins[i, j] * around):
                    spins[i, j] = -spins[i, j]
    return spins.sum()


def spectral_burgers(u, viscosity, dt, steps):
    waves = 1j * np.arange(len(u) // 2 + 1)
    damping = np.exp(viscosity * dt * waves * waves)
    modes = np.fft.rfft(u)
    for _ in range(steps):
        values = np.fft.irfft(modes, len(u))
        modes = damping * (modes - 0.5 * dt * waves * np.fft.rfft(values * values))
    return np.fft.irfft(modes, len(u))


@dataclass
class Ball:
    height: float
    speed: float

    def fall(self, dt):
        self.speed -= 9.8 * dt
        self.height += self.speed * dt
        if self.height < 0:
            self.height, self.speed = -self.height, -0.9 * self.speed

    @property
    def energy(self):
        return 9.8 * self.height + 0.5 * self.speed * self.speed


def bounce(heights, dt, steps):
    balls = [Ball(float(height), 0.0) for height in heights]
    for _ in range(steps):
        for ball in balls:
            ball.fall(dt)
    return np.array([ball.energy for ball in balls])


class Phase(enum.Enum):
    IDLE, RISING, FALLING = 0, 1, 2


def count_peaks(signal, margin):
    """How often a signal rises and then falls by more than the margin."""
    phase, extreme, peaks = Phase.IDLE, 0.0, 0
    for value in signal:
        if phase == Phase.IDLE:
            phase, extreme = Phase.RISING, value
        elif phase == Phase.RISING and value < extreme - margin:
            phase, extreme, peaks = Phase.FALLING, value, peaks + 1
        elif phase == Phase.FALLING and value > extreme + margin:
            phase, extreme = Phase.RISING, value
        else:
            extreme = max(extreme, value) if phase == Phase.RISING else min(extreme, value)
    return peaks


def longest_collatz(limit):
    """The start below the limit with the most steps, remembering those of every number that is passed."""
    steps, best = {1: 0}, 1
    for start in range(2, limit):
        path, n = [], start
        while n not in steps:
            path.append(n)
            n = 3 * n + 1 if n % 2 else n // 2
        for count, passed in enumerate(path[::-1]):
            steps[passed] = steps[n] + count + 1
        best = start if steps[start] > steps[best] else best
    return best, steps[best]
