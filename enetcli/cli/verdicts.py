"""What the commands that examine finished runs print."""

from enetcli.api_types import Result
from enetcli.cli.layout import paragraphs

CLAIMS = {
    "files": "every file and manifest has its recorded hash",
    "design": "data, folds, grids, preprocessing, selection and its losses are as recorded",
    "optimal": "the coefficients meet the optimality conditions, to {:.1e} of G",
    "numbers": "all recomputed, and the same to a relative {:.1e}",
}


def _level(name: str, level: Result) -> list[str]:
    if level["status"] == "skipped":
        return [f"  {name:8} skipped  {level['reason']}"]
    notes = [f"{'':20}{note}" for note in level["notes"]]
    if level["status"] == "passed":
        is_identical = name == "numbers" and not level["largest_difference"]
        claim = "all recomputed, bit-identical" if is_identical else CLAIMS[name].format(level["largest_difference"])
        return [f"  {name:8} passed   {claim}", *notes]
    lines = [
        f"    {item['where']}: {item['what']}"
        + (f" (relative difference {item['size']:.1e})" if item["size"] and name != "optimal" else "")
        for item in level["differences"]
    ]
    if level["more"]:
        lines.append(f"    and {level['more']:,} more")
    return [f"  {name:8} FAILED", *lines, *notes]


def verify_run(result: Result) -> str:
    changes = dict.fromkeys(
        f"  {item['name']}: {item['then']} then, {item['now']} now" for item in result["environment"]
    )
    failed = [name for name, level in result["levels"].items() if level["status"] == "failed"]
    verdict = f"does NOT verify: it fails {', '.join(failed)}" if failed else f"verifies to the level {result['level']}"
    if gates := result["missed_gates"]:
        verdict += f", and it missed its gates on {', '.join(gate['name'] for gate in gates)}"
    return paragraphs(
        "\n".join(line for name, level in result["levels"].items() for line in _level(name, level)),
        "\n".join(["Software and threads differ, which fails nothing by itself:", *changes]) if changes else None,
        f"{result['run']} ({', '.join(result['stages'])}) {verdict}.\nRun hash: {result['hash']}",
    )


def promote(result: Result) -> str:
    moved = "already pointed" if result["already_done"] else "now points"
    lines = [f"{result['link']} {moved} to {result['run']}."]
    if result["previous"] and not result["already_done"]:
        lines.append(f"Before, it pointed to {result['previous']}.")
    if acceptance := result["acceptance"]:
        lines.append(f"Its failed gates were accepted on {acceptance['time']}: {acceptance['reason']}")
    return "\n".join([*lines, f"Run hash: {result['hash']}"])
