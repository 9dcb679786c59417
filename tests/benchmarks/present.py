"""Benchmark results as a Markdown table and a chart."""

import math
from html import escape

from tests.benchmarks.peers import TIGHT

HEADINGS = ["Job", "Rows x columns", "Program", "Time", "Peak memory", "Best mean loss", "Residual", "Times faster"]


def markdown(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def speedup(ours, theirs):
    """How many times faster we are, as a number and as text. Against a stopped peer it is a lower bound."""
    ratio = theirs["seconds"] / ours["seconds"]
    return ratio, f"{'> ' * theirs['stopped']}{ratio:.1f}"


def against_fastest(programs):
    """The speed-up over the fastest peer at its default tolerance, or None where no peer ran."""
    peers = [result for name, result in programs.items() if name not in ("enetcli", TIGHT)]
    if not peers:
        return None
    return speedup(programs["enetcli"], min(peers, key=lambda peer: (peer["seconds"], peer["stopped"])))


def table(results):
    """One row for each job and program. The last column is enetcli's lead: in bold, over the fastest peer."""
    rows = []
    for job, result in results.items():
        programs = result["programs"]
        for name, run in programs.items():
            if name == "enetcli":
                fastest = against_fastest(programs)
                lead, ratio = [job, result["shape"]], f"**{fastest[1]}**" if fastest else ""
            else:
                lead, ratio = ["", ""], speedup(programs["enetcli"], run)[1]
            cost = [f"{'> ' * run['stopped']}{run['seconds']:.2f} s", f"{run['megabytes']:,.0f} MB"]
            quality = ["", ""] if run["stopped"] else [f"{run['loss']:.6g}", f"{run['kkt']:.0e}"]
            rows.append([*lead, name, *cost, *quality, ratio])
    return markdown(HEADINGS, rows)


def chart(results):
    """An SVG of each job's speed-up, as bars from 1 on a log scale."""
    ratios = {job: ratio for job, result in results.items() if (ratio := against_fastest(result["programs"]))}
    logs = [0, *(math.log10(ratio) for ratio, _ in ratios.values())]
    low, high = math.floor(min(logs)), math.floor(max(logs)) + 1
    left, width, top, pitch = 140, 400, 40, 24
    bottom = top + pitch * len(ratios)

    def position(ratio):
        return round(left + width * (math.log10(ratio) - low) / (high - low), 1)

    parts = ['<text x="10" y="22" font-weight="bold">Times faster than the fastest peer, whole process</text>']
    for tick in (10.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{position(tick)} {top}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{position(tick)}" y="{bottom + 16}" text-anchor="middle">{tick:g}</text>')
    for row, (job, (ratio, label)) in enumerate(sorted(ratios.items(), key=lambda item: -item[1][0])):
        y = top + pitch * row + pitch // 2
        parts.append(f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(job)}</text>')
        parts.append(f'<path d="M{position(1)} {y}H{position(ratio)}" stroke="#2a6f97" stroke-width="16"/>')
        parts.append(f'<text x="{position(max(ratio, 1)) + 6}" y="{y + 4}">{escape(label)}</text>')
    size = f'width="{left + width + 70}" height="{bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
