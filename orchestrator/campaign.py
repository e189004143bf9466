"""`perfcamp.Campaign`: the loop, with the aim that a campaign file asks for."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition, load_campaign
from perfcamp.inventory.errors import InputError, known
from perfcamp.orchestrator.aims.model import STOP_RULES
from perfcamp.orchestrator.aims.rounds.aim import RoundsAim
from perfcamp.orchestrator.loop.loop import Loop
from perfcamp.orchestrator.loop.resuming import as_begun, usual_folder
from perfcamp.orchestrator.loop.retrying import Retry

# By `[learn] mode`. Each is imported only if it is needed, since a search loads SciPy.
_AIMS = {
    "model": "perfcamp.orchestrator.aims.model.aim:ModelAim",
    "search": "perfcamp.orchestrator.aims.search.aim:SearchAim",
}


class Campaign(Loop[RoundsAim[Any]]):
    """Starts or resumes the campaign of a file, a built-in or a dictionary, in `directory`.

    Call `ask` for a job, run it, and `tell` the result, until `ask` gives None. Several jobs may be
    out at once; None then means "not until you tell" for as long as `status.state` is "running".
    While fewer than `slots` are out, a new round begins without waiting for the last of the old one,
    unless `overlaps` is set to False.

    `learner`, a scikit-learn regressor, takes the place of the file's. `start_from` names older models, as
    `--from` does. `retry` asks for failed configurations again. `walltime` is the seconds that a batch job
    has: configurations that have outlasted a shorter one are asked for again.
    """

    def __init__(
        self,
        campaign: str | os.PathLike[str] | Mapping[str, Any] | Definition,
        directory: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        *,
        slots: int = 1,
        learner: Any = None,
        start_from: Sequence[str | os.PathLike[str]] = (),
        retry: bool = False,
        walltime: float | None = None,
    ) -> None:
        definition = campaign if isinstance(campaign, Definition) else load_campaign(campaign)
        folder = Path(directory or usual_folder(definition))
        definition = as_begun(definition, folder)
        check_rule(definition)
        if definition.is_suite and not definition.benchmarks:
            remedy = "Use perfcamp.run, which first runs the suite to learn them."
            raise InputError(definition.path, "is a suite whose benchmarks are not known yet", remedy)
        aim = resolve_name(_AIMS[definition.settings.learn.mode])(
            definition, folder, seed, learner, start_from
        )
        aim.retry = Retry(retry, walltime)
        super().__init__(aim, folder, slots)


def check_rule(definition: Definition) -> None:
    known(definition.settings.stop.rule, STOP_RULES, definition.rule_place)
