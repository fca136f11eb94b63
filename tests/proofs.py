"""Random mixtures of terms as plain data, and a certificate's bound rebuilt from it alone."""

import contextlib
import io
import json
import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import mmfair as mf
from mmfair import verify
from tests.brute import list_pairs

TOLS = {"cvxpy": 1e-4, "clarabel": 1e-4, "primal-dual": 1e-3, "cutting-plane": 1e-3}
TOLS |= {"switching": 5e-2, "auto": 1e-3}
HUBER = 0.05


@dataclass
class Mixture:
    y: np.ndarray
    loss: str
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bounds: tuple
    terms: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    """In the order of the prices: ("gaps", term, [(i, j, δ)], limit), ("linear", a, low, high)."""

    @property
    def width(self):
        return self.bounds[1] - self.bounds[0]

    @property
    def problem(self):
        loss = mf.Huber(HUBER * self.width) if self.loss == "huber" else self.loss
        return mf.Problem(self.y, self.terms, loss, self.bounds, weights=self.weights)

    def each_loss(self, f):
        move, delta = np.abs(f - self.y), HUBER * self.width
        return {
            "squared": move**2 / 2,
            "absolute": move,
            "hinge": 2 * move / self.width,
            "huber": np.where(move < delta, move**2 / 2, delta * (move - delta / 2)),
        }[self.loss]

    def rebuilt(self, proof):
        """The formula in the manual. Each minimum is by ternary search, and not by any formula."""
        prices, n = np.asarray(proof.prices), len(self.y)
        assert len(prices) == len(self.rows)
        assert prices.min() >= 0
        most, offset, force = {}, 0.0, np.zeros(n)
        linear = iter(proof.linear_duals)
        for price, (kind, *row) in zip(prices, self.rows, strict=True):
            if kind == "gaps":
                term, pairs, limit = row
                offset += price * limit
                for key, times in Counter(pairs).items():
                    most[term, key] = most.get((term, key), 0) + price * times / len(pairs)
            elif kind == "linear":
                mu, (a, low, high) = next(linear), row
                force, offset = force + mu * a, offset + (mu and mu * (high if mu > 0 else low))
        listed = sorted(most, key=lambda key: (key[0], key[1][-1], *key[1][:2]))
        assert [list(key[1][:2]) for key in listed] == proof.pairs.tolist()
        for key, z in zip(listed, proof.pair_duals, strict=True):
            i, j, delta, _ = key[1]
            assert abs(z) <= most[key] * (1 + 1e-12)
            force[i], force[j], offset = force[i] + z, force[j] - z, offset + abs(z) * delta

        shares = self.weights / self.weights.sum() * (proof.scores is not None)
        low, high = self.low, self.high

        def value(f):
            return shares * self.each_loss(f) + force * f

        for _ in range(90):
            a, b = (2 * low + high) / 3, (low + 2 * high) / 3
            left = value(a) <= value(b)
            low, high = np.where(left, low, a), np.where(left, b, high)
        return value(low).sum() - offset


def mixture(seed):
    """Ties, limits of 0, people who do not count, other units, and limits that conflict."""
    rng = np.random.default_rng([seed, 2])
    n, loss = int(rng.integers(3, 13)), str(rng.choice(verify.LOSSES))
    start, width = [(0.0, 1.0), (0.0, 1.0), (300.0, 550.0), (-1e-3, 2e-3)][rng.integers(4)]
    y = start + width * rng.random(n).round(0 if loss == "hinge" else rng.choice([1, 8]))
    weights = [np.ones(n), rng.integers(1, 3, n), np.r_[1, rng.random(n - 1).round(1)]]
    bounds = start, start + width
    box = np.full(n, bounds[0]), np.full(n, bounds[1])
    case = Mixture(y, loss, weights[rng.integers(3)], *box, bounds)
    adders = [_products, _listed, _each_pair, _mean_excess, _moves, _kept_means, _linear]
    chosen = rng.random(7) < [0.6, 0.4, 0.25, 0.25, 0.4, 0.25, 0.25]
    for k in rng.permutation(np.flatnonzero(chosen)) if chosen.any() else [1]:
        adders[k](case, rng)
    return case


def _some_pairs(case, rng, count):
    return [tuple(map(int, rng.choice(len(case.y), 2, replace=False))) for _ in range(count)]


def _sets(case, rng, sets, listed):
    gaps = np.array([np.mean([abs(case.y[i] - case.y[j]) for i, j in p] or [0]) for p in listed])
    limits = gaps * rng.uniform(0.3, 1.2, len(gaps)) * (rng.random(len(gaps)) > 0.05)
    case.terms.append(mf.Multifair(sets, mf.Distances.known(limits), 0))
    for pairs, limit in zip(listed, limits, strict=True):
        case.rows.append(("gaps", len(case.terms), [(*sorted(p), 0, 0) for p in pairs], limit))


def _products(case, rng):
    n = len(case.y)
    groups = {name: rng.random(n) < 0.5 for name in "ab"}
    strata = rng.integers(2, size=n) if rng.random() < 0.5 else None
    listed = list(list_pairs(groups, strata).values())
    _sets(case, rng, mf.Comparisons.from_groups(groups, strata), listed)


def _listed(case, rng):
    listed = {name: _some_pairs(case, rng, 5) for name in "pq"}
    _sets(case, rng, mf.Comparisons.from_pairs(listed, len(case.y)), list(listed.values()))


def _each_pair(case, rng):
    pairs, limits = _some_pairs(case, rng, 4), case.width * rng.uniform(-0.03, 0.5, 4).clip(0)
    case.terms.append(mf.MetricFair(pairs, limits))
    for k, (pair, limit) in enumerate(zip(pairs, limits, strict=True)):
        case.rows.append(("gaps", len(case.terms), [(*pair, 0, k)], limit))


def _mean_excess(case, rng):
    pairs, delta = _some_pairs(case, rng, 4), case.width * rng.uniform(0, 0.4, 4)
    case.terms.append(mf.StrongMultifair(pairs, delta, 0.02 * case.width))
    listed = [(*pair, delta[k], k) for k, pair in enumerate(pairs)]
    case.rows.append(("gaps", len(case.terms), listed, 0.02 * case.width))


def _moves(case, rng):
    down = (
        case.width * [0.0, rng.uniform(0, 0.4), rng.uniform(0, 0.5, len(case.y))][rng.integers(3)]
    )
    up = [None, case.width * rng.uniform(0, 0.5)][rng.integers(2)]
    case.terms.append(mf.MoveLimit(down, up))
    case.low = np.maximum(case.low, case.y - down)
    case.high = np.minimum(case.high, case.y + (np.inf if up is None else up))
    case.rows += [("moves",)] * (1 + (up is not None))


def _kept_means(case, rng):
    masks = {name: (rng.random(len(case.y)) < 0.5) | (np.arange(len(case.y)) == 0) for name in "uv"}
    case.terms.append(mf.KeepMeans(masks))
    case.rows += [("linear", m / m.sum(), *[case.y[m].mean()] * 2) for m in masks.values()]


def _linear(case, rng):
    A = rng.normal(size=(3, len(case.y))).round(rng.integers(2) * 8)
    middle = A @ case.y + case.width * rng.normal(0, 0.2, 3)
    low = middle - case.width * np.array([np.inf, 0.1, 0.1 * rng.integers(2)])
    high = middle + np.array([0, np.inf, 0])
    case.terms.append(mf.LinearConstraint(A, low, high))
    case.rows += [("linear", *row) for row in zip(A, low, high, strict=True)]


def verdict(path, content=None):
    """The checker's exit status and message, on the file or on this content in its place."""
    if content is not None:
        path.write_text(json.dumps(content), "utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return verify.main([str(path)]), printed.getvalue()


def forgeries(content, width):
    """Changes that must be refused: to the claim, the scores, the duals and the limits."""
    bound, sets, linear = content["lower_bound"], content["sets"], content["linear"]
    if content["scores"] is not None:
        yield "a bound above the loss", {"lower_bound": content["loss"] * 1.001 + 1e-6 * width}
    if bound <= 1e-9 * min(width, width**2):
        return
    yield (
        "no duals",
        {
            "pair_duals": [0.0] * len(content["left"]),
            "linear": [row | {"dual": 0.0} for row in linear],
        },
    )
    if any(content["pair_duals"]):
        yield "no prices", {"sets": [row | {"price": 0.0} for row in sets]}
    if sum(row["price"] for row in sets) * width > 1e-3 * bound:
        yield (
            "looser limits",
            {"sets": [row | {"limit": row["limit"] + width / 20} for row in sets]},
        )
    if content["scores"] is not None:
        yield "the targets as scores", {"scores": content["targets"], "loss": 0.0}
        yield "a lower loss", {"loss": 0.99 * content["loss"]}


def check(seed, solver, path, **options):
    """Solve one mixture, rebuild its bound, check its file, and say how the solve ended."""
    case = mixture(seed)
    try:
        with warnings.catch_warnings(action="ignore", category=mf.NotOptimalWarning):
            found = mf.solve(case.problem, solver, TOLS[solver], **options)
        ending, claimed = found.status, found.lower_bound
    except mf.Infeasible as error:
        found, ending, claimed = error, "infeasible", error.excess
    except mf.SolveError as error:
        if "neither" not in str(error):
            raise
        return "undecided"
    proof = found.certificate()
    unit = case.width ** {"squared": 2, "huber": 2, "absolute": 1, "hinge": 0}[case.loss]
    rounding = 1e-10 * (case.width if ending == "infeasible" else unit)
    assert abs(case.rebuilt(proof) - proof.lower_bound) <= 1e-8 * abs(claimed) + rounding
    assert proof.lower_bound >= claimed - 1e-6 * abs(claimed) - rounding, (proof, claimed)

    proof.save(path)
    assert verdict(path)[0] == 0, verdict(path)
    content = json.loads(path.read_text("utf-8"))
    for name, change in forgeries(content, case.width):
        assert verdict(path, content | change)[0] == 1, name
    return ending
