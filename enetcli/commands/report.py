"""`report`: write one self-contained HTML page about a run."""

from pathlib import Path

from enetcli.api_types import Result, StrPath
from enetcli.atomic import replacing
from enetcli.commands.outputs import refuse_output
from enetcli.reporting.page import page_contents, render
from enetcli.runs.run import Run


def report(
    run: StrPath,
    out: StrPath | None = None,
    data: StrPath | None = None,
    test_data: StrPath | None = None,
    force: bool = False,
) -> Result:
    """Write the page to `out`, by default RUN.html beside the run. `data` and `test_data` are its files, if moved.

    `force` replaces a file that is not an output of enetcli.
    """
    opened = Run.open(run)
    target = Path(out or f"{opened.path.resolve()}.html")
    refuse_output(target, force, opened.path, data, test_data)
    contents = page_contents(opened, data, test_data)
    with replacing(target) as draft:
        size = draft.write_bytes(render(contents).encode(errors="replace"))
    facts = {"run": str(opened.path), "hash": opened.hash, "stages": opened.stages, "out": str(target), "bytes": size}
    return facts | {"attention": contents["attention"], "omitted": contents["omitted"]}
