"""`perfcamp import`."""

import os
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from inventory.errors import InputError
from inventory.names import STORE_NAME
from inventory.systems import built_ins
from inventory.tables.cells import printable
from inventory.tables.imports import ImportedTable, read_imports
from orchestrator.campaign.campaign import Campaign
from orchestrator.campaign.imports import CHECKS
from orchestrator.cli.printing import print_json, say
from orchestrator.store.reader import ImportedRow, StoreReader
from orchestrator.store.writer import Store
from orchestrator.wording import counted

_MOST_SHOWN = 50


def import_measurements(
    folder: Path, data: Path, campaign: str | None, column: str | None, as_json: bool
) -> None:
    if not os.path.exists(folder / STORE_NAME):
        Campaign(campaign or _campaign_of(folder), folder).close()
    with StoreReader(folder) as reader:
        space, metrics, state = reader.space(), reader.get("learned"), reader.status().state
    if state == "failed":
        raise InputError(folder, "holds a campaign in which nothing works", "Mend it and run it first.")
    if space is None or metrics is None:
        raise InputError(folder, "was made by an older perfcamp", "Run its campaign once more first.")
    found = read_imports(data, space, metrics, column)
    if not found.values:
        why = "has no row that fits the campaign" + "".join(f"\n  {line}" for line in _rejections(found))
        raise InputError(data, why, "Correct the rows, or widen the campaign's space.")
    with Store(folder) as store:
        earlier = list(store.imported())
        known = {space.key(row.options): row.metrics for row in earlier}
        sources = {row.source for row in earlier}
        names = (data.name + (f" ({number})" if number > 1 else "") for number in count(1))
        source = next(name for name in names if name not in sources)
        new = [
            ImportedRow(space.configuration(key), source, row)
            for key, row in found.values.items()
            if known.get(key) != row
        ]
        measured = {space.key(one.options) for one in store.configurations() if one.status == "ok"}
        with store.transaction():
            store.add_imported(new)
            status = replace(store.status(), imported=len({*known, *found.values} - measured))
            store.set({"status": asdict(status)})
    for notice in found.notices:
        say(notice)
    repeated = len(found.values) - len(new)
    if as_json:
        rejected = [{"line": line, "reason": reason} for line, reason in found.rejected]
        print_json({"imported": len(new), "already_imported": repeated, "rejected": rejected})
        return
    lines = [
        f"Imported {counted(len(new), 'configuration')}."
        + f" {repeated:,} had been imported before." * bool(repeated)
    ]
    if found.rejected:
        lines += [
            f"Rejected {counted(len(found.rejected), 'row')}:",
            *(f"  {one}" for one in _rejections(found)),
        ]
    if new:
        lines.append(
            f"Run the campaign to use them. It first measures up to {CHECKS} again, to find their scale."
        )
    print(printable("\n".join(lines)))


def _campaign_of(folder: Path) -> str:
    """What `perfcamp run` would make this folder for."""
    if folder.suffix == ".perfcamp" and folder.with_suffix(".toml").is_file():
        return str(folder.with_suffix(".toml"))
    if folder.suffix == ".perfcamp" and folder.stem in built_ins():
        return folder.stem
    raise InputError(folder, "holds no campaign", "To import before its first run, add --campaign FILE.")


def _rejections(found: ImportedTable) -> list[str]:
    lines = [f"{found.unit} {line}: {reason}" for line, reason in found.rejected[:_MOST_SHOWN]]
    rest = len(found.rejected) - len(lines)
    return lines + [f"and {rest:,} more, which --json lists"] * bool(rest)
