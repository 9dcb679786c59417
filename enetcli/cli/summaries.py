"""What the fitting and scoring commands print."""

from enetcli.cli.layout import figure, footer, paragraphs, table
from enetcli.cli.options import Result

TERMS_SHOWN = 20


def rows_line(data: Result) -> str:
    parts = [f"{data['rows']:,} development rows"]
    notes = {
        "zero_weight_rows": "of them with no weight",
        "test_rows": "test rows reserved",
        "filtered_rows": "filtered out",
    }
    parts += [f"{data[name]:,} {note}" for name, note in notes.items() if data[name]]
    if "capped_share" in data:
        parts.append(f"the cap took {data['capped_share']:.2%} off the target, in {data['capped_rows']:,} rows")
    return "; ".join(parts) + "."


def _reason(result: Result) -> str:
    best = f"the {'highest' if result['loss'] in ('auc', 'gini') else 'lowest'} mean {result['loss']}"
    why = best if result["rule"] == "best" else f"the largest lambda within one standard error of {best}"
    tie = f" {result['tied']} candidates tied, and {result['tie_break']}, won." if result["tie_break"] else ""
    return f"Selected alpha {result['alpha']:g}, lambda {figure(result['lambda'])}: {why}.{tie}"


def cv(result: Result) -> str:
    rows = [
        [
            f"{row['alpha']:g}",
            figure(row["lambda"]),
            figure(row["mean"]),
            figure(row["se"], 3),
            "best" * (row == result["best"]),
        ]
        for row in result["by_alpha"]
    ]
    by_count: dict[int, list[str]] = {}
    for term, count in sorted(result["term_folds"].items(), key=lambda item: -item[1]):
        by_count.setdefault(count, []).append(term)
    stability = [
        f"  in {count} of {result['folds']} folds: {', '.join(terms[:TERMS_SHOWN])}"
        + (f" and {len(terms) - TERMS_SHOWN:,} more" if len(terms) > TERMS_SHOWN else "")
        for count, terms in by_count.items()
    ]
    firmness = (
        f"{result['within_one_se']} of {result['candidates']} candidates are within one standard error of the best."
    )
    return paragraphs(
        rows_line(result["data"]),
        table(["alpha", "best lambda", f"mean {result['loss']}", "se", ""], rows),
        "\n".join([_reason(result), firmness, "Terms selected at that pair:", *stability]),
        footer(result, "refit"),
    )


def refit(result: Result) -> str:
    fitted = (
        f"Fitted alpha {result['alpha']:g}, lambda {figure(result['lambda'])} afresh on {result['rows']:,} development rows.\n"
        f"{result['nonzero']:,} of {result['columns']:,} coefficients are not zero; the optimality residual is {result['kkt']:.1e}."
    )
    return paragraphs(fitted, footer(result, "evaluate-test" if result["test_rows"] else "verify-run"))


def evaluate_test(result: Result) -> str:
    rows = [
        [name, figure(result[name]), " to ".join(figure(end, 4) for end in interval) if interval else "n/a"]
        for name, interval in result["intervals"].items()
    ]
    bootstrap, selected = result["bootstrap"], result["cv"]
    contrast = selected and (
        f"Cross-validation gave {selected['loss']} {figure(selected['mean'])} (se {figure(selected['se'], 3)}). That is a different "
        "quantity: it scored the\nfolds' models on development rows, and was used to choose the pair."
    )
    return paragraphs(
        f"The refitted model on {result['rows']:,} test rows:",
        table(["metric", "value", f"{bootstrap['level']:.0%} bootstrap interval, by {bootstrap['resampled']}"], rows),
        contrast,
        footer(result, "verify-run"),
    )


def predict(result: Result) -> str:
    notes = [
        f"  {name}: {count:,} {what}"
        for kind, what in (("unseen", "unseen levels"), ("filled", "values filled"))
        for name, count in result[kind].items()
    ]
    return "\n".join([f"Scored {result['rows']:,} rows into {result['out']}.", *notes])
