"""Making a host ready: its agent, the files, the programs, and `setup`."""

import os
from collections.abc import Callable
from typing import Any

from inventory.campaigns.placeholders import HOST_VALUES
from inventory.campaigns.program import Program
from orchestrator.clusters.cluster import HostDownError
from orchestrator.clusters.threads import in_thread
from orchestrator.dispatch.link import Link
from orchestrator.dispatch.preflight import needs
from orchestrator.dispatch.runner import HostError
from orchestrator.dispatch.shipping import parcels
from orchestrator.records import Result


async def start(link: Link, program: Program) -> dict[str, Any]:
    """Returns the agent's description of its host."""
    await link.start(program.settings.inherit_env)
    by_content = {file.digest: file for file in program.files.values() if file.digest}
    sending = parcels([by_content[digest] for digest in await link.call("missing", list(by_content))])
    while parcel := await in_thread(lambda: next(sending, None)):
        await link.call("receive", parcel)
    entries = [(name, file.digest, file.executable, file.modified) for name, file in program.files.items()]
    await link.call("lay_out", entries)
    needed = list(needs(program))
    files = [name for name in program.needs if os.path.isabs(name)]
    if missing := await link.call("first_missing", [one[:3] for one in needed], files):
        raise next(one.error for one in needed if one.program == missing)
    return dict(await link.call("describe", list(program.needs), [one.program for one in needed]))


async def set_up(
    link: Link, program: Program, cpus: list[int], announce: Callable[[str], None]
) -> dict[str, float]:
    """Returns the builds that the host has, with the seconds that each took."""
    step = program.steps["setup"].filled(HOST_VALUES)
    if step["commands"]:
        announce("Setting up. Later campaigns will reuse this.")
    answer = await link.call("set_up", step, program.settings.build_cache, cpus)
    if answer["status"] == "lost":
        raise HostDownError(f"`setup` {answer['reason']}")
    if answer["status"] != "ok":
        raise HostError("The `setup` step failed.", Result(**answer))
    return dict(answer["builds"])
