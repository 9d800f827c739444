"""quantecon's Markov chains, linear programs, games and inequality measures, at sizes that grow with `scale`."""

import numpy as np
import quantecon
from quantecon.game_theory import NormalFormGame, Player, lemke_howson
from quantecon.optimize import linprog_simplex


def calls(scale):
    generator, size = np.random.default_rng(1), 8 + scale
    weights = generator.uniform(0.1, 1, size=(size, size))
    transitions = weights / weights.sum(axis=1, keepdims=True)
    chain, wealth = quantecon.MarkovChain(transitions), generator.pareto(2.5, size=20 * scale)
    game = NormalFormGame([Player(weights), Player(generator.uniform(size=(size, size)))])
    return {
        "gth_solve": lambda: quantecon.gth_solve(transitions),
        "simulate": lambda: chain.simulate(1000 * scale, init=0, random_state=1),
        "linprog_simplex": lambda: linprog_simplex(np.ones(size), A_ub=weights, b_ub=np.ones(size)).x,
        "lemke_howson": lambda: lemke_howson(game)[0],
        "gini_coefficient": lambda: quantecon.gini_coefficient(wealth),
        "simplex_grid": lambda: quantecon.simplex_grid(4, size),
    }


if __name__ == "__main__":
    for name, call in calls(1).items():
        print(name, np.sum(call()))
