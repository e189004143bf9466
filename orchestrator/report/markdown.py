"""A comparison as a Markdown summary, for a pull request or a CI job."""

import re
from collections.abc import Sequence

from perfcamp.inventory.errors import shorten
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.report.change_table import Cells, ChangeTable
from perfcamp.orchestrator.report.changes import Outcome, Wording, described_regions, example_lines

# A comment on GitHub holds 65,536 characters.
_LONGEST, _LONGEST_LABEL = 1000, 200  # characters of a condition or a command, and of a row's name
_OPEN_ROWS, _MOST_ROWS = 10, 100  # the rest of them is folded away


def as_markdown(outcome: Outcome) -> str:
    wording, findings = Wording(outcome, code_span, prose), outcome.findings
    blocks = [f"### perfcamp: {wording.headline}", wording.title]
    for region in described_regions(findings):
        kind = "Worse" if region.is_worse else "Better"
        blocks += [f"**{kind}:** {wording.region(region)}.", code_block(example_lines(region))]
    table = ChangeTable(findings, outcome.status.units)
    shown = len(table.rows) if len(table.rows) <= 2 * _OPEN_ROWS else _OPEN_ROWS
    blocks += [wording.further_regions, _table(table, table.rows[:shown])]
    if folded := table.rows[shown:_MOST_ROWS]:
        more = f" of {len(table.rows) - shown:,}" if len(table.rows) > _MOST_ROWS else ""
        blocks += [
            f"<details><summary>{len(folded)}{more} more</summary>",
            _table(table, folded),
            "</details>",
        ]
    blocks += [*wording.summary(), "\n".join(f"- {note}" for note in wording.notes())]
    return "\n\n".join(filter(None, blocks)) + "\n"


def error_as_markdown(message: str) -> str:
    return f"### perfcamp: error (nothing was decided)\n\n{code_block(message.splitlines())}\n"


def code_block(lines: Sequence[str]) -> str:
    return "\n".join(f"    {_one_line(line)}" for line in lines)


def code_span(text: str) -> str:
    """Within it, no link, mention or HTML has any effect."""
    text = _one_line(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def prose(text: str) -> str:
    """A note may hold users' text. A word that could be markup, a link or a mention is set as code."""
    words = re.findall(r"`[^`]+`[.,:;]?(?!\S)|\S+", _one_line(text))
    plain = re.compile(
        r"`[^`]+`[.,:;]?|\(?(?!www\.)[^\W_][\w'%/,.+-]*(?<!_)[).,:;]*|-{2}[\w-]+[.,]?|[-+±]?[\d.%]*"
    )
    return " ".join(word if plain.fullmatch(word) else code_span(word) for word in words)


def cell(text: str) -> str:
    """Users' text in a table, where a bar ends the cell even within code."""
    return code_span(shorten(text, _LONGEST_LABEL)).replace("|", "\\|") if text else ""


def _table(table: ChangeTable, rows: Sequence[Cells]) -> str:
    first, *figures = table.header
    lines = [
        [first if first.isalpha() else cell(first), *figures, ""],
        ["---", *["---:"] * len(figures), "---"],
        *(
            [cell(row.label), *(prose(figure).replace("|", "\\|") for figure in row.figures), row.remark]
            for row in rows
        ),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _one_line(text: str) -> str:
    return shorten(" ".join(printable(text).splitlines()), _LONGEST)
