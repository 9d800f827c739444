"""quantecon's Markov chains, dynamic programs, linear programs, inequality measures and random draws."""

import numpy as np
import quantecon
from quantecon.optimize import linprog_simplex


def show(name, result):
    print(f"{name}: {np.sum(np.arange(1, np.size(result) + 1) * np.ravel(result)):.6f}")


productivity = quantecon.tauchen(n=9, rho=0.8, sigma=0.25)
show("stationary distribution", productivity.stationary_distributions)
show("path", productivity.simulate(ts_length=60, init=productivity.state_values[4], random_state=3))

decisions = quantecon.markov.random_discrete_dp(num_states=12, num_actions=4, beta=0.95, random_state=3)
for method in ("policy_iteration", "value_iteration"):
    show(method, decisions.solve(method).v)

profits, hours, shifts = np.array([3.0, 1.0, 2.0]), np.array([[1.0, 1.0, 3.0], [4.0, 1.0, 2.0]]), np.array([30.0, 36.0])
show("production plan", linprog_simplex(profits, A_ub=hours, b_ub=shifts).x)

wealth = np.random.default_rng(3).pareto(2.5, size=150)
show("Gini coefficient", quantecon.gini_coefficient(wealth))
show("Lorenz curve", quantecon.lorenz_curve(wealth))

show("probability vectors", quantecon.random.probvec(5, 3, random_state=3))
show("sample", quantecon.random.sample_without_replacement(20, 6, random_state=3))
