"""Writes the pages and plots that show the results in bench/results.

Those are a page of tables for each machine, the marked parts of README.md, docs/performance.md and docs/guard.md, and
docs/plots. Each JSON file of results holds one machine's runs, and each CSV file one run of fermidet_guard.
"""

from __future__ import annotations

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path

from report_plots import plot_ratios, plot_times
from report_results import Machine, add_run
from report_tables import headline_table, losses, machine_page, markdown_table, named_losses, summary

TOP = Path(__file__).resolve().parents[1]
RESULTS = TOP / "bench/results"
TAIL = "<!-- bench/report.py writes the rest of this page. -->"
BEGIN, END = "<!-- bench/report.py writes from here -->", "<!-- to here. -->"


def rewritten(page: str, parts: Sequence[str]) -> str:
    """The page's text, with `parts` in the place that it marks."""
    text = (TOP / page).read_text(encoding="utf-8")
    if TAIL in text:
        return "\n\n".join([text.partition(TAIL)[0] + TAIL, *parts]) + "\n"
    if BEGIN not in text or END not in text:
        raise SystemExit(f"{page} lacks the lines {BEGIN} and {END}")
    return "\n\n".join([text.partition(BEGIN)[0] + BEGIN, *parts, END + text.partition(END)[2]])


def report_guard(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    rows = []
    for line in lines:
        sweeps = int(line["walkers"]) * int(line["sweeps"])
        misses = [
            f"{int(line[count]):,} ({float(line[worst]):.0e})" if int(line[count]) else "0"
            for count, worst in (("plain_misses", "plain_worst"), ("misses", "worst"))
        ]
        rows.append(
            [
                f"{line['chain']}, float{line['bits']}, {line['call']}",
                f"{line['n']} x {line['walkers']}",
                f"{sweeps * int(line['n']):,}",
                *misses,
                f"{1000 * int(line['inversions']) / sweeps:,.1f}",
                f"{float(line['seconds']) / float(line['plain_seconds']):.2f}",
            ]
        )
    header = ["chain", "n x walkers", "ratios", "misses (worst), no guard", "with the guard", "inversions", "time"]
    return [f"### {lines[0]['device']}", markdown_table(header, rows)]


def ranked(machines: Sequence[Machine], *, on_cpu: bool) -> list[Machine]:
    """The CPUs or the GPUs. The first has the most headline figures, and of several such was measured last."""

    def rank(machine: Machine) -> tuple[int, str]:
        return len(machine.headlines()), max(run["date"] for run in machine.runs)

    return sorted((machine for machine in machines if machine.on_cpu == on_cpu), key=rank, reverse=True)


def pages(machines: Sequence[Machine], gpu: Machine, cpu: Machine) -> dict[str, str]:
    parts = {
        "README.md": [*headline_table([gpu, cpu]), *named_losses([gpu, cpu])],
        "docs/performance.md": [*summary(gpu), *summary(cpu), *losses(machines)],
        "docs/guard.md": [part for path in sorted(RESULTS.glob("guard-*.csv")) for part in report_guard(path)],
    }
    texts = {page: rewritten(page, its_parts) for page, its_parts in parts.items()}
    return texts | {f"bench/results/{machine.name}.md": machine_page(machine) for machine in machines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="MACHINE-ANYTHING.json",
        help="a new run, whose tables take the place of the same ones in bench/results/MACHINE.json",
    )
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    arguments = parser.parse_args()
    if arguments.check and arguments.runs:
        parser.error("--check takes no runs")
    for path in arguments.runs:
        add_run(path, RESULTS)
    machines = [Machine.read(path) for path in sorted(RESULTS.glob("*.json"))]
    gpus, cpus = ranked(machines, on_cpu=False), ranked(machines, on_cpu=True)
    files = pages(gpus + cpus, gpus[0], cpus[0])
    if arguments.check:
        stale = [name for name, text in files.items() if (TOP / name).read_text(encoding="utf-8") != text]
        if stale:
            raise SystemExit(f"run bench/report.py: {', '.join(stale)} differ from the stored results")
        return
    for name, text in files.items():
        (TOP / name).write_text(text, encoding="utf-8")
    plot_ratios([gpus[0], cpus[0]], TOP / "docs/plots/ratios.svg")
    plot_times(gpus, TOP / "docs/plots/gpu-inverse.svg")
    plot_times(cpus, TOP / "docs/plots/cpu-inverse.svg")


if __name__ == "__main__":
    main()
