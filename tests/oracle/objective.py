"""The objective on a model matrix, its optimum, and the figures that follow."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

from tests.oracle.recipe import Recipe, dense, response

# For each link: eta from the mean, the mean from eta, and d mean / d eta from the mean.
LINKS = {
    "identity": (lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": (np.log, np.exp, lambda mu: mu),
    "logit": (special.logit, special.expit, lambda mu: mu * (1 - mu)),
    "probit": (special.ndtri, special.ndtr, lambda mu: np.exp(-(special.ndtri(mu) ** 2) / 2) / np.sqrt(2 * np.pi)),
    "cloglog": (
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda mu: -special.xlog1py(1 - mu, -mu),
    ),
}
# A coefficient within this relative distance of a bound is on it: unstandardising rounds.
BOUND_ROUNDING = 1e-9
# A fall in the objective, as a share of the null deviance, that is only rounding.
LEAST_GAIN = 1e-14


class Family:
    """The mean, unit deviance and derivatives of the family that a spec's `model` names."""

    def __init__(self, model):
        self.name, self.theta = model["family"], model.get("theta")
        self.link = model.get("link") or {"gaussian": "identity", "binomial": "logit"}.get(self.name, "log")
        self.eta, self.mean, self.slope = LINKS[self.link]
        self.power = {"poisson": 1, "gamma": 2}.get(self.name, model.get("power"))

    def deviance(self, y, mu):
        p = self.power
        match self.name:
            case "gaussian":
                return (y - mu) ** 2
            case "binomial":
                return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))
            case "poisson":
                return 2 * special.kl_div(y, mu)
            case "gamma":
                return 2 * (y / mu - 1 - np.log(y / mu))
            case "tweedie":
                return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) - y * mu ** (1 - p) / (1 - p) + mu ** (2 - p) / (2 - p))
        return 2 * (special.rel_entr(y, mu) - special.rel_entr(y + self.theta, mu + self.theta))

    def slope_over_variance(self, mu):
        """(d mu / d eta) / V(mu), which is 1 for a canonical link."""
        if self.link in ("probit", "cloglog"):
            mu = np.clip(mu, 1e-300, 1 - 1e-16)
            return self.slope(mu) / (mu * (1 - mu))
        if self.name == "negative_binomial":
            return 1 / (1 + mu / self.theta)
        return mu ** (1 - (self.power or 1))

    def gradient(self, y, mu):
        """The derivative of half the unit deviance by eta."""
        return (mu - y) * self.slope_over_variance(mu)

    def at(self, y, eta):
        """The unit deviance and `gradient`, from eta, since under two links a mean soon rounds to 1."""
        if self.link == "probit":
            log_mean, log_rest = special.log_ndtr(eta), special.log_ndtr(-eta)
            log_slope = -(eta**2) / 2 - np.log(2 * np.pi) / 2
            up, down = np.exp(log_slope - log_mean), np.exp(log_slope - log_rest)
        elif self.link == "cloglog":
            down = np.exp(np.clip(eta, -700, 700))
            log_mean, log_rest, up = np.log(-np.expm1(-down)), -down, 1 / special.exprel(down)
        else:
            return self.deviance(y, self.mean(eta)), self.gradient(y, self.mean(eta))
        entropy = special.entr(y) + special.entr(1 - y)
        return -2 * (y * log_mean + (1 - y) * log_rest + entropy), (1 - y) * down - y * up

    def curvature(self, mu):
        """The expected second derivative of half the unit deviance by eta."""
        return self.slope(mu) * self.slope_over_variance(mu)


def moments(x, w):
    """Each column's mean and standard deviation under weights that sum to 1. A constant column's is exactly 0."""
    mean = x.T @ w
    variance = (x * x).T @ w - mean**2 if sparse.issparse(x) else ((x - mean) ** 2).T @ w
    varies = dense(x.min(axis=0)).ravel() < dense(x.max(axis=0)).ravel()
    return mean, np.sqrt(np.where(varies, variance, 0))


class Problem:
    """The objective on some training rows. Coefficients, in and out, are in original units."""

    def __init__(self, spec, frame, as_sparse=False, recipe=None):
        self.spec, self.family = spec, Family(spec["model"])
        frame = frame[response(spec, frame)[1] > 0]
        self.y, weights, self.offset = response(spec, frame)
        self.recipe = recipe or Recipe(spec, frame, weights)
        self.x, self.w = self.recipe.matrix(frame, as_sparse), weights / weights.sum()
        self.has_intercept = spec["model"].get("intercept", True)
        mean, self.spread = moments(self.x, self.w)
        self.center = mean * self.has_intercept
        self.varies = self.spread > 0
        scale = np.where(self.recipe.is_credible, self.recipe.credibility_scales(self.spread), self.spread)
        self.scale = np.where(self.recipe.standardize & self.varies, scale, 1)
        self.penalised = self.varies & (self.recipe.penalty > 0)
        self.target_spread = np.sqrt(self.w @ (self.y - self.w @ self.y) ** 2)
        # Under credibility, a thin indicator's coefficient is limited.
        share, unit = np.minimum(mean, 1 - mean), self.target_spread if self.family.link == "identity" else 1
        thin = np.flatnonzero(self.recipe.is_credible & self.penalised & (share > 0) & (share < 1e-3))
        self.lower, self.upper = self.recipe.lower.copy(), self.recipe.upper.copy()
        for j in (j for j in thin if set(dense(self.x[:, [j]]).ravel()) == {0, 1}):
            reach = unit * np.sqrt(share[j] / 1e-5)
            self.lower[j], self.upper[j] = max(self.lower[j], -reach), min(self.upper[j], reach)
        self.ridge_divisor = self.target_spread if spec["model"].get("standardize_target") else 1

    @cached_property
    def roughness(self):
        """A matrix R, for the penalty |R beta|^2 / 2 on the smooth terms."""
        rows = [np.zeros((0, len(self.scale)))]
        for name, columns in self.recipe.smooth.items():
            term, effects = self.recipe.terms[name], np.eye(len(self.scale))[columns & self.varies]
            if term.encode == "steps":
                effects = np.vstack([np.zeros(len(self.scale)), effects]).cumsum(axis=0)
            elif term.encode == "bins":
                bands = [band for band in term.categories(pd.Series([1.0])).categories if band in term.known]
                effects = np.array([[label == (name, band) for label in self.recipe.labels] for band in bands], float)
            pinned = effects[: term.encode == "spline" and self.has_intercept]
            strength = self.spec["model"]["smoothing"] * term.entry.get("penalty_factor", 1)
            rows.append(np.sqrt(strength) * np.vstack([np.diff(effects, 2, axis=0), pinned]))
        return np.vstack(rows)

    def fitted(self, intercept, beta):
        return self.family.mean(intercept + self.x @ beta + self.offset)

    def predict(self, frame, intercept, beta):
        """The mean per unit of exposure on other rows."""
        return self.family.mean(intercept + self.recipe.matrix(frame) @ beta + response(self.spec, frame)[2])

    def gradient(self, intercept, beta):
        """The loss's gradient by the intercept, and by the coefficients of the centred, scaled columns."""
        residual = self.w * self.family.at(self.y, intercept + self.x @ beta + self.offset)[1]
        slopes = self.x.T @ residual - self.center * residual.sum() + self.roughness.T @ (self.roughness @ beta)
        return residual.sum() * self.has_intercept, slopes / self.scale

    def violation(self, intercept, beta, alpha, lam):
        """The largest violation of the optimality conditions. A coefficient that is not allowed makes it infinite."""
        lower, upper, b = self.lower, self.upper, beta * self.scale
        slack = BOUND_ROUNDING * np.abs(beta)
        outside = (beta < lower - slack) | (beta > upper + slack) | (~self.varies & (beta != 0))
        if outside.any() or (intercept != 0 and not self.has_intercept):
            return np.inf
        by_intercept, gradient = self.gradient(intercept, beta)
        strength = lam * self.recipe.penalty
        smooth = gradient + strength * (1 - alpha) * b / self.ridge_divisor
        for group in self.recipe.groups:
            # A norm is smooth away from 0. At 0 it outweighs any allowed descent that is shorter than its strength.
            size, part, free = strength[group][0] * alpha * np.sqrt(group.sum()), smooth[group], self.varies[group]
            descent = -part * free
            descent = np.where(descent > 0, upper[group] > 0, lower[group] < 0) * descent
            if b[group].any():
                smooth[group] += size * b[group] / np.linalg.norm(b[group])
            else:
                smooth[group] = -descent * max(0, 1 - size / (np.linalg.norm(descent) or 1))
            strength[group] = 0
        gain_up = np.where(beta < upper - slack, -smooth - strength * alpha * np.where(b >= 0, 1, -1), 0)
        gain_down = np.where(beta > lower + slack, smooth - strength * alpha * np.where(b <= 0, 1, -1), 0)
        return np.max(np.r_[abs(by_intercept), gain_up[self.varies], gain_down[self.varies]])

    def kkt(self, intercept, beta, alpha, lam):
        """The violation as a share of G, for rows that are the development rows."""
        return self.violation(intercept, beta, alpha, lam) / self.largest_gradient

    def solve(self, alpha, lam, columns=None):
        """The optimum over `columns` (default all) to about seven digits: L-BFGS-B on positive and negative parts."""
        columns = np.flatnonzero(self.varies if columns is None else self.varies & columns)
        spread, count = self.spread[columns], len(columns)
        z = (dense(self.x[:, columns]) - self.center[columns]) / spread
        ratio, strength = self.scale[columns] / spread, lam * self.recipe.penalty[columns]
        lasso, ridge = strength * alpha * ratio, strength * (1 - alpha) * ratio**2 / self.ridge_divisor
        mean, rough = self.w @ self.y, self.roughness[:, columns] / spread
        start = self.family.eta(mean) * self.has_intercept
        unit = self.target_spread if self.family.name == "gaussian" else 1
        size = self.w @ self.family.deviance(self.y, mean)

        def unpack(point):
            return start + unit * point[0], unit * point[1 : count + 1], unit * point[count + 1 :]

        def objective(point):
            intercept, up, down = unpack(point)
            # The clip keeps the line search's first, wild trials finite.
            eta = intercept + z @ (up - down) + self.offset
            deviance, slope = self.family.at(self.y, eta if self.family.name == "gaussian" else np.clip(eta, -30, 30))
            residual = self.w * slope
            bends = rough @ (up - down)
            smooth = z.T @ residual + ridge * (up - down) + rough.T @ bends
            value = (self.w @ deviance + bends @ bends) / 2 + lasso @ (up + down) + ridge @ (up - down) ** 2 / 2
            return value / size, np.r_[residual.sum(), lasso + smooth, lasso - smooth] * unit / size

        reach = np.r_[self.upper[columns] * spread, -self.lower[columns] * spread] / unit
        bounds = [(None, None) if self.has_intercept else (0, 0), *((0, limit) for limit in reach)]
        options = {"ftol": 0, "gtol": 1e-11, "maxcor": 30}
        # L-BFGS-B can stall far from the optimum on a singular problem, so it restarts until that gains nothing.
        point, value = np.zeros(2 * count + 1), np.inf
        while (found := optimize.minimize(objective, point, jac=True, bounds=bounds, options=options)).fun < value:
            point, value = found.x, found.fun - LEAST_GAIN
        intercept, up, down = unpack(point)
        beta = np.zeros(len(self.scale))
        beta[columns] = (up - down) / spread
        return intercept - self.center @ beta, beta

    @cached_property
    def null_fit(self):
        """The intercept and the unpenalised terms alone."""
        return self.solve(1, 0, ~self.penalised)

    @cached_property
    def largest_gradient(self):
        """G: the steepest allowed descent of a penalised coefficient at the null fit, over its penalty factor."""
        gradient = self.gradient(*self.null_fit)[1]
        allowed = np.maximum(-gradient * (self.recipe.upper > 0), gradient * (self.recipe.lower < 0))
        for group in self.recipe.groups:
            allowed[group] = np.linalg.norm((allowed * self.varies)[group]) / np.sqrt(group.sum())
        return np.max(allowed[self.penalised] / self.recipe.penalty[self.penalised], initial=0)

    @cached_property
    def residual_size(self):
        """About the largest gradient that a column could have at the null fit."""
        residual = self.family.gradient(self.y, self.fitted(*self.null_fit))
        return np.sqrt(self.w @ residual**2) * max(1, *(self.spread / self.scale))

    @property
    def gradient_scale(self):
        """G, or the residual's size where G is nil or so small that only rounding is left."""
        return self.largest_gradient if self.largest_gradient > 1e-6 * self.residual_size else 2 * self.residual_size

    def grid(self, alpha, count=100, min_ratio=None):
        """The automatic lambdas, largest first."""
        v = self.w * self.family.curvature(self.fitted(*self.null_fit))
        curvature = (dense(self.x) - self.center).T ** 2 @ v / self.scale**2
        h = np.max(curvature[self.penalised] / self.recipe.penalty[self.penalised]) * self.ridge_divisor
        by_lasso = self.largest_gradient / alpha if alpha > 0 else np.inf
        by_ridge = h / (1 - alpha) if alpha < 1 else np.inf
        min_ratio = min_ratio or (1e-2 if len(self.scale) > len(self.y) else 1e-4)
        return np.geomspace(min(by_lasso, 1000 * by_ridge), min_ratio * min(by_lasso, by_ridge), count)


def gini(y, mu, w):
    """1 - 2 x the area under the Lorenz curve, straight across ties."""
    sums = pd.DataFrame({"weight": w, "actual": w * y}).groupby(np.asarray(mu)).sum()
    weight, actual = np.vstack([[0, 0], sums.cumsum()]).T
    gap = actual[-1] - 2 * np.trapezoid(actual, weight / weight[-1])
    return gap / max(abs(actual[-1]), np.abs(w * y).sum() / 2)


def mean_and_se(losses, weights):
    """The weighted mean of one repeat's fold losses, and its standard error."""
    mean = np.average(losses, weights=weights)
    return mean, np.sqrt(np.average((np.asarray(losses) - mean) ** 2, weights=weights) / (len(losses) - 1))
