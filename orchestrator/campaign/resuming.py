"""Deciding whether a store belongs to a campaign file, and readying it to go on."""

from dataclasses import asdict

from inventory.campaigns.definition import Definition
from inventory.campaigns.fingerprint import changes, fingerprint, narrowed
from inventory.errors import InputError
from inventory.spaces.serial import space_to_data
from inventory.spaces.space import Space
from orchestrator.records import Status
from orchestrator.store.writer import Store

_MOST_CHANGES_SHOWN = 10


def start_or_resume(store: Store, definition: Definition, blank: Status) -> list[str]:
    """Refuses a file that has changed since results were stored, unless it is wider. Returns notices."""
    space, notices, current = definition.space, [], fingerprint(definition)
    now = {
        "fingerprint": current,
        "space": space_to_data(space),
        "options": list(space.options),
        "learned": definition.learned,
        "origin": _origin(definition),
    }
    if not store.is_new:
        keeps = store.status().state != "failed"
        changed = changes(store.get("fingerprint"), current) if keeps else []
        worked = bool(changed) and any(run.result.status == "ok" for run in store.runs())
        if changed and (worked or any(store.imported())) and _is_wider(store, definition):
            notices.append("The space is wider than it was. All results are kept, and the audit starts anew.")
        elif worked:
            raise _refusal(store, definition, changed)
        elif changed or not keeps:
            imports = " Import again what had been imported." if any(store.imported()) else ""
            kept = store.set_aside()
            notices.append(
                f"Nothing had been measured, so this starts anew. The old store is {kept}.{imports}"
            )
    if store.is_new:
        store.create({**now, "status": asdict(blank), "metrics": definition.metrics})
    else:
        with store.transaction():
            store.set(now)
    return notices


def _origin(definition: Definition) -> dict[str, object]:
    """What answers and reports need of the campaign file, which may be elsewhere by then."""
    system = definition.settings.system
    commands = system.model_dump(include={"shell", "build", "build_env", "run", "env", "stdin"})
    return {
        "campaign": definition.reference,
        "text": definition.text,
        "goals": {metric: definition.goal(metric) for metric in definition.metrics},
        "baseline": definition.baseline,
        "commands": commands if system.run else None,
        "besides": [
            key for key in ("templates", "build_templates", "service", "before") if getattr(system, key)
        ],
        "replay": system.replay is not None,
    }


def _is_wider(store: Store, definition: Definition) -> bool:
    old: Space | None = store.space()
    if old is None or narrowed(definition, old) != store.get("fingerprint"):
        return False
    return all(definition.space.holds(one.options) for one in store.configurations())


def _refusal(store: Store, definition: Definition, changed: list[str]) -> InputError:
    shown = changed[:_MOST_CHANGES_SHOWN]
    if len(changed) > len(shown):
        shown.append(f"and {len(changed) - len(shown)} more")
    return InputError(
        definition.path,
        f"has changed since {store.folder} was started, so old and new results would not agree:"
        + "".join(f"\n  {change}" for change in shown),
        "Undo the change to go on, or start a new campaign with --dir. A space may only grow.",
    )
