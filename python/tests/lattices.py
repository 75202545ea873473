"""Fermions on a lattice by brute force, and random problems, which the tests of lattices share."""

import itertools

import numpy as np
from frameworks import random, wide


class Problem:
    def __init__(self, rng, blocks=((7, 3), (6, 4)), dtype=np.float64, walkers=5, with_jastrow=True):
        self.rng, self.blocks, self.modes = rng, blocks, sum(modes for modes, _ in blocks)
        self.orbitals = [random(rng, shape, dtype) for shape in blocks]
        pairs = 0.1 * random(rng, (self.modes, self.modes))
        self.jastrow = pairs + pairs.T if with_jastrow else None
        self.occupied = self.configurations(walkers)

    def parameters(self, xp=np.asarray):
        return {"orbitals": list(map(xp, self.orbitals)), "jastrow": None if self.jastrow is None else xp(self.jastrow)}

    def configurations(self, count):
        return np.hstack([self.rng.random((count, modes)).argsort() < n for modes, n in self.blocks])

    def every_configuration(self):
        each = [[np.isin(range(modes), c) for c in itertools.combinations(range(modes), n)] for modes, n in self.blocks]
        return np.array([np.concatenate(parts) for parts in itertools.product(*each)])

    def moves(self, count, pairs=4):
        """Of one pair and more, with the padding anywhere. Most pairs lie within a block."""
        moves, block = np.full((count, pairs, 2), -1), np.repeat(range(len(self.blocks)), [m for m, _ in self.blocks])
        for move in moves:
            modes = self.rng.choice(self.modes, 2 * self.rng.integers(1, pairs + 1), replace=False)
            if self.rng.random() < 0.8:
                modes = modes[np.argsort(block[modes], kind="stable")]
            move[self.rng.permutation(pairs)[: len(modes) // 2]] = modes.reshape(-1, 2)
        return moves

    def steps(self, moves, *shape):
        return self.rng.integers(len(moves), size=shape), np.log(self.rng.random(shape))

    def psi(self, x):
        parts = np.split(x, np.cumsum([modes for modes, _ in self.blocks])[:-1])
        if any(part.sum() != n for part, (_, n) in zip(parts, self.blocks, strict=True)):
            return 0
        determinant = np.prod([np.linalg.det(wide(a)[part]) for a, part in zip(self.orbitals, parts, strict=True)])
        return determinant * (1 if self.jastrow is None else np.exp(x @ self.jastrow @ x / 2))

    def ratio(self, x, move):
        """The ratio and the configuration after the move, which is None if it does not apply."""
        after, sign = x.copy(), 1
        for a, b in np.sort(move[move[:, 0] >= 0]):
            if x[a] == x[b]:
                return 0, None
            sign *= (-1) ** after[a + 1 : b].sum()
            after[[a, b]] = after[[b, a]]
        return sign * self.psi(after) / self.psi(x), after

    def ratios(self, occupied, moves):
        return np.array([[self.ratio(x, move)[0] for move in moves] for x in occupied])

    def walk(self, occupied, moves, choices, thresholds, power=2):
        """The last configurations, and the counts of accepted and of applied moves."""
        ends, (accepted, applied) = occupied.copy(), np.zeros((2, len(occupied)), int)
        for w, s in np.ndindex(choices.shape):
            ratio, after = self.ratio(ends[w], moves[choices[w, s]])
            applied[w] += after is not None
            if ratio != 0 and power * np.log(abs(ratio)) > thresholds[w, s]:
                ends[w] = after
                accepted[w] += 1
        return ends, accepted, applied


def pfaffian(a):
    """The sum over matchings."""
    if not len(a):
        return 1
    others = [np.delete(np.arange(len(a)), [0, j]) for j in range(1, len(a))]
    return sum((-1) ** j * a[0, j + 1] * pfaffian(a[np.ix_(rest, rest)]) for j, rest in enumerate(others))


class PairedProblem(Problem):
    def __init__(self, rng, modes=10, particles=4, dtype=np.float64, **options):
        super().__init__(rng, [(modes, particles)], dtype, **options)
        entries = random(rng, (modes, modes), dtype)
        self.pairing = entries - entries.T

    def parameters(self, xp=np.asarray):
        return super().parameters(xp) | {"orbitals": None, "pairing": xp(self.pairing)}

    def psi(self, x):
        return pfaffian(wide(self.pairing)[x][:, x]) * (1 if self.jastrow is None else np.exp(x @ self.jastrow @ x / 2))


def assert_within_tolerance(actual, expected, dtype=np.float64):
    """What the guard promises by default."""
    tolerance = 1e-8 if np.finfo(dtype).bits == 64 else 1e-3
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_less(abs(np.asarray(actual) - expected), tolerance * np.maximum(abs(expected), 1))


def assert_frequencies(samples, configurations, weights):
    """Pearson's test of independent samples, at five standard deviations, with the rare configurations pooled."""
    bits = 2 ** np.arange(configurations.shape[-1])
    counts = (np.asarray(samples).reshape(-1, 1, len(bits)) @ bits == configurations @ bits).sum(0)
    assert counts.sum() == np.size(samples) // len(bits)
    expected = counts.sum() * weights / weights.sum()
    rare = expected <= max(10, expected.min())
    counts, expected = (np.r_[x[~rare], x[rare].sum()] for x in (counts, expected))
    freedom = len(counts) - 1
    assert freedom > 10
    assert ((counts - expected) ** 2 / expected).sum() < freedom + 5 * np.sqrt(2 * freedom)


def fermi_sea(side, particles):
    """The bonds of a periodic square lattice, and its lowest orbitals with their energy."""
    site, hopping = np.arange(side**2).reshape(side, side), np.zeros((side**2, side**2))
    hopping[site, np.roll(site, 1, 0)] = hopping[site, np.roll(site, 1, 1)] = -1
    levels, orbitals = np.linalg.eigh(hopping + hopping.T)
    return np.argwhere(hopping), orbitals[:, :particles], levels[:particles].sum()
