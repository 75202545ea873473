"""The results as Markdown: the README's table, the performance page's summary and losses, and a machine's page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from report_results import HEADLINES, Comparison, Machine, Race, Record, Table, grouped

# These repeat an operation at other sizes, so the summary leaves them to the machine's page.
SUITES_NOT_SUMMARISED = ("nio", "samples")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, rule, *rows])


def three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def is_loss(ratio: float) -> bool:
    return round(ratio, 2) < 1


def ratio_text(ratio: float) -> str:
    return f"**{ratio:.2f}×**" if is_loss(ratio) else f"{ratio:.2f}×"


def short_ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 1 else f"{ratio:.1f}"


def sizes_text(comparison: Comparison) -> str:
    sizes = sorted({race.n for race, _ in comparison.points})
    return f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else str(sizes[0])


def mark(table: Table) -> str:
    """A run's note says how the library differed from today's."""
    return " †" if "note" in table.run else ""


def footnotes(tables: Iterable[Table]) -> list[str]:
    return [f"† {note}" for note in dict.fromkeys(table.run["note"] for table in tables if "note" in table.run)]


# ---- The README and the performance page ----


def headline_cell(comparison: Comparison | None) -> str:
    if comparison is None:
        return ""
    extremes = f"{short_ratio(min(comparison.ratios))} to {short_ratio(max(comparison.ratios))}"
    return f"**{short_ratio(comparison.mean)}×** ({extremes}), n = {sizes_text(comparison)}{mark(comparison.table)}"


def headline_table(machines: Sequence[Machine]) -> list[str]:
    figures = [machine.headlines() for machine in machines]
    header = ["", "peer", *(f"one core of an {one.title}" if one.on_cpu else one.title for one in machines)]
    rows = [
        [headline.label, headline.peer, *(headline_cell(column.get(headline)) for column in figures)]
        for headline in HEADLINES
        if any(headline in column for column in figures)
    ]
    shown = [comparison.table for column in figures for comparison in column.values()]
    return [markdown_table(header, rows, len(header)), *footnotes(shown)]


def summary(machine: Machine) -> list[str]:
    rows = [
        [
            one.title + mark(one.table),
            one.against,
            sizes_text(one),
            *map(ratio_text, [one.mean, min(one.ratios), max(one.ratios)]),
        ]
        for one in machine.comparisons()
        if one.table.suite not in SUITES_NOT_SUMMARISED
    ]
    return [f"## {machine.title}", markdown_table(["", "against", "n", "mean", "least", "greatest"], rows, 2)]


def loss_text(comparison: Comparison) -> str:
    cases = [f"{ratio:.2f}× at n = {race.n}" for race, ratio in comparison.points if is_loss(ratio)]
    return f"{comparison.title}{mark(comparison.table)}, against {comparison.against}: {', '.join(cases)}"


def lost_comparisons(machine: Machine) -> list[Comparison]:
    return [one for one in machine.comparisons() if is_loss(min(one.ratios))]


def named_losses(machines: Sequence[Machine]) -> list[str]:
    """For the README: each operation that loses somewhere, with its worst ratio."""
    lines = []
    for machine in machines:
        operations = grouped(lost_comparisons(machine), lambda one: one.table.operation)
        worst = {name: min(min(one.ratios) for one in group) for name, group in operations.items()}
        named = "; ".join(f"{name} ({ratio:.2f}×)" for name, ratio in worst.items())
        lines.append(f"- {machine.title}: {named or 'none'}.")
    return ["The kernels that lose at some size or type, with their worst ratio:", "\n".join(lines)]


def losses(machines: Sequence[Machine]) -> list[str]:
    lines = []
    for machine in machines:
        lost = lost_comparisons(machine)
        lines.append(f"- [{machine.title}](../bench/results/{machine.name}.md){':' if lost else ': none.'}")
        lines += [f"  - {loss_text(comparison)}" for comparison in lost]
    opening = "Every size at which a peer was faster, on every machine. Each link leads to that machine's full tables."
    notes = footnotes(table for machine in machines for table in machine.tables)
    return ["## Where we lose", opening, "\n".join(lines), *notes]


# ---- A machine's page ----


def time_text(table: Table, race: Race, seconds: float | None) -> str:
    if seconds is None:
        return ""
    return three_digits(1e6 * seconds / race.batch if table.run["device"] == "cpu" else 1e3 * seconds)


def base_of(table: Table, race: Race) -> Race | None:
    """In a table of how the time grows, the smaller problem that this one is set against."""
    if table.suite == "growth":
        return None if race is table.races[0] else table.races[0]
    return next((other for other in table.races if table.suite == "cliffs" and other.n == race.n - 1), None)


def cell(table: Table, race: Race, name: str) -> str:
    entrant = race.entrants.get(name)
    if entrant is None:
        return ""
    time = time_text(table, race, entrant.seconds)
    if (base := base_of(table, race)) and name in base.entrants:
        return f"{time} [{entrant.seconds / race.work / (base.entrants[name].seconds / base.work):.2f}]"
    ratios = [ratio_text(ratio) for rivals in table.rivals().values() if (ratio := race.ratio(name, rivals))]
    return f"{time} ({', '.join(ratios)})" if ratios and not entrant.is_peer else time


def columns(table: Table) -> dict[str, list[str]]:
    ours, peers, races = table.names(peers=False), table.names(peers=True), table.races
    found = {"n": [str(race.n) for race in races], "batch": [str(race.batch) for race in races]}
    for name in ours + peers:
        found[name] = [cell(table, race, name) for race in races]
    found["floor"] = [time_text(table, race, race.floor) for race in races]
    found["accepted"] = [f"{race.acceptance:.0%}" if race.acceptance else "" for race in races]
    leaders, rivals = [race.fastest(ours[:1]) for race in races], [race.fastest(peers) for race in races]
    found["our setting"] = [leader.variant if leader else "" for leader in leaders]
    found["our MB"] = [three_digits(one.memory / 1e6) if one and one.memory else "" for one in leaders]
    found["the rival's setting"] = [rival.variant if rival else "" for rival in rivals]
    return {title: cells for title, cells in found.items() if any(cells)}


def full_table(machine: Machine, table: Table) -> list[str]:
    unit = "µs a matrix" if machine.on_cpu else "ms a batch"
    legend = [f"{machine.title}, run {machine.runs.index(table.run) + 1}. Times in {unit}."]
    if table.suite in ("cliffs", "growth"):
        base = "the row above" if table.suite == "cliffs" else "the first row"
        legend.append(f"In square brackets, the time an operation over that of {base}.")
    for against, group in grouped(table.comparisons(), lambda comparison: comparison.against).items():
        legend.append(f"Mean against {against}: {', '.join(f'{one.ours} {ratio_text(one.mean)}' for one in group)}.")
    cells = columns(table)
    rows = zip(*cells.values(), strict=True)
    return [f"### {table.title}{mark(table)}", "\n".join(legend), markdown_table(list(cells), rows)]


def describe_run(number: int, run: Record) -> str:
    versions = "; ".join(" ".join([name, *text.removeprefix(name).split()]) for name, text in run["versions"].items())
    lines = [f"`{run['command']}`", f"Measured on {run['date']}, with {versions}."]
    if "gemm_rate" in run:
        copy = "" if run["device"] == "cpu" else f", and a large copy at {run['copy_rate'] / 1e9:.0f} GB/s"
        lines.append(f"A large matrix product in double ran at {run['gemm_rate'] / 1e9:.0f} GFLOP/s{copy}.")
    lines += [
        f"**Failed**, and so has no time: {entry['name']} {entry['variant']}, in {record['operation']} of "
        f"{record['batch']} {record['type']} matrices at n = {record['n']}."
        for record in run["results"]
        for entry in record["entrants"]
        if "seconds" not in entry
    ]
    lines.append(f"Failures in this run: {run['failures']}.")
    return f"{number}. " + "\n   - ".join(lines)


def machine_page(machine: Machine) -> str:
    parts = [
        f"# {machine.title}",
        f"`bench/report.py` writes this page from `{machine.name}.json`. [Performance](../../docs/performance.md) has "
        "the method.\nA ratio in round brackets is a rival's time over ours, and one in bold is a loss.",
        *footnotes(machine.tables),
        "## Runs",
        "\n".join(describe_run(number, run) for number, run in enumerate(machine.runs, 1)),
    ]
    for has_peers, heading in ((True, "## Against other libraries"), (False, "## Against ourselves, or alone")):
        if tables := [table for table in machine.tables if table.has_peers == has_peers]:
            parts += [heading, *(part for table in tables for part in full_table(machine, table))]
    return "\n\n".join(parts) + "\n"
