"""What the user probably meant: the nearest spelling, or our name for another tool's."""

from collections.abc import Iterable

from enetcli.spec.source import SHOWN_CHARACTERS

STRENGTH = "Alpha mixes lasso and ridge. The penalty's strength goes under tuning.lambda."

_OUR_KEYS = {
    "tuning.alpha (their alpha is our tuning.lambda)": "l1_ratio l1_ratios",
    "tuning.alpha": "mixture",
    "tuning.lambda": "alphas lambdas penalty",
    "tuning.lambda, which is 1 / (C x the total weight)": "c cs",
    "tuning.lambda.count": "nlambda n_lambda n_lambdas n_alphas",
    "tuning.lambda.min_ratio": "lambda_min_ratio min_alpha_ratio eps",
    "tuning.loss": "type_measure scoring metric measure",
    "tuning.select": "s lambda_1se lambda_min",
    "folds.column, folds.vector or folds.path": "foldid fold_id",
    "folds.k": "nfolds n_folds n_splits cv v",
    "folds.repeats": "n_repeats",
    "folds.stratify": "strata stratified",
    "folds.seed or test.seed": "random_state",
    "test.fraction": "test_size",
    "data.target": "y response outcome label",
    "data.weight": "weights sample_weight",
    "data.group": "groups",
    "data.positive": "pos_label",
    "data.filter": "subset",
    "data.ignore": "exclude",
    "data.read.delimiter": "sep separator delim",
    "data.read.decimal": "dec",
    "data.read.skip": "skiprows",
    "data.read.sheet": "sheet_name",
    "data.read.types": "dtype colclasses",
    "recipe, a list of entries such as {columns: [age, region]}": "x formula features predictors",
    "penalty_factor, in a recipe entry": "p1 p2",
    "coefficient_bounds, in a recipe entry": "lower_limits upper_limits lower_bounds upper_bounds",
    "reference, in a recipe entry": "drop_first base_level",
    "breaks or bands, in a recipe entry": "knots n_knots n_bins",
    "model.family, which also fixes the link": "link distribution",
    "model.power": "var_power variance_power tweedie_power",
    "model.intercept": "fit_intercept",
    "model.standardize": "scale_predictors normalize",
    "model.standardize_target": "standardize_response",
    "model.tolerance": "thresh tol gradient_tol maxit max_iter",
    "the option --jobs of the command": "n_jobs parallel",
}
OUR_KEY = {theirs: ours for ours, names in _OUR_KEYS.items() for theirs in names.split()}

OUR_VALUE = {
    "normal": "gaussian",
    "logistic": "binomial",
    "bernoulli": "binomial",
    "negbin": "negative_binomial",
    "class": "misclassification",
    "accuracy": "misclassification",
    "roc_auc": "auc",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_log_loss": "deviance",
    "log_loss": "deviance",
    "min": "best",
    "lambda_min": "best",
    "lambda_1se": "1se",
    "dummy": "onehot",
    "factor": "onehot",
    "categorical": "onehot",
    "numeric": "number",
    "float": "number",
    "int": "number",
    "string": "text",
    "str": "text",
}


def plain(word: str) -> str:
    """A name without the differences of case and punctuation between R, Python and YAML."""
    return word.casefold().replace(".", "_").replace("-", "_")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a failing command needs it

    spellings = {plain(choice): choice for choice in choices}
    matches = get_close_matches(plain(word[: 2 * SHOWN_CHARACTERS]), spellings, n=1)
    return spellings[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to add to a message, with its leading space: Did you mean 'x'? Empty where no choice is near."""
    match = nearest(word, choices)
    return "" if match is None else f" Did you mean {match!r}?"
