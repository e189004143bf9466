"""The ask-and-tell loop: hand out the jobs of a round, store their results, and have the next round drawn."""

import math
import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from inventory.campaigns.definition import Definition, load_campaign
from orchestrator.campaign.drawing.rounds import Rounds
from orchestrator.campaign.judging.learning import Recipe
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.pilot import Pilot
from orchestrator.campaign.resuming import start_or_resume
from orchestrator.records import HostState, Job, Result, Status, StoreError
from orchestrator.store.writer import Store


class Campaign:
    """Starts or resumes the campaign of a file or a built-in, in `directory`.

    Call `ask` for a job, run it, and `tell` the result, until `ask` gives None. Several jobs may be
    out at once; None then means "not until you tell" for as long as `status.state` is "running".
    While fewer than `slots` are out, a new round begins without waiting for the last of the old one,
    unless `overlaps` is set to False.
    `learner`, a scikit-learn regressor, takes the place of the file's.
    """

    notices: list[str]  # what the user should know before it starts
    _status: Status
    _saved_elapsed: float

    def __init__(
        self,
        campaign: str | os.PathLike[str] | Definition,
        directory: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        *,
        slots: int = 1,
        learner: Any = None,
    ) -> None:
        self._definition = campaign if isinstance(campaign, Definition) else load_campaign(campaign)
        self.slots, self.overlaps = slots, True
        self._warned: set[str] = set()
        rounds, recipe = Rounds(self._definition), Recipe(self._definition, learner)
        self.directory = Path(directory or f"{self._definition.name}.perfcamp")
        self._store = Store(self.directory)
        with ExitStack() as closing_on_error:
            closing_on_error.enter_context(self._store)
            self._resume(seed, rounds, recipe)
            closing_on_error.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def status(self) -> Status:
        return self._status

    @property
    def time_left(self) -> float:
        """Seconds until `max_time`."""
        return (self._definition.settings.stop.max_time or math.inf) - self._status.elapsed

    @property
    def warms_up(self) -> bool:
        return self._ledger.method.warmups > 0

    def ask(self) -> Job | None:
        if self._status.state != "running":
            return None
        ledger, pilot, time_left = self._ledger, self._pilot, self.time_left
        turn = pilot.turn(time_left) if time_left > 0 else None
        if time_left <= 0 or (not turn and len(ledger.sent) < max(self.slots if self.overlaps else 1, 1)):
            self._between_rounds()
            turn = pilot.turn(time_left) if self._status.state == "running" else None
        if not turn:
            return None
        with self._store.transaction(durable=False):
            return ledger.send(turn)

    def withdraw(self, job: Job) -> None:
        """Takes back a job that was not run."""
        with self._store.transaction(durable=False):
            self._ledger.withdraw(job)

    def see_hosts(self, hosts: Mapping[str, HostState]) -> None:
        """With hosts, a failure gets a second opinion, and hosts are calibrated. The first sets the scale."""
        if hosts is not self._ledger.roster.states:
            self._ledger.roster.states = hosts
            with self._store.transaction(durable=False):
                self._save_status()

    @property
    def set_aside(self) -> Mapping[str, str]:
        """The hosts that fail what others pass, each with the reason."""
        return self._ledger.roster.set_aside

    def new_warnings(self) -> list[str]:
        found = {
            name: text for name, text in self._ledger.conditions.warnings(False) if name not in self._warned
        }
        self._warned.update(found)
        return list(found.values())

    def tell(
        self, job: Job, metrics: float | Mapping[str, float] | None = None, status: str = "ok", **details: Any
    ) -> None:
        """Stores a job's result. A lone number is the value of the one metric that is learned.

        A run that failed has another `status` and no metrics. `details` are kept with the run:
        they are the other fields of `Result`, such as host, reason and stdout.
        """
        if job.id not in self._ledger.sent:
            raise ValueError(f"Job {job.id} was not asked of this campaign, or has been told already.")
        result = Result(status, self._checked(metrics, status), **details)
        with self._store.transaction():
            self._ledger.receive(job, result)
            self._save_status()

    def spend(self, seconds: float) -> None:
        """Counts running time towards `max_time`. The campaign reads no clock itself."""
        self._status = replace(self._status, elapsed=self._status.elapsed + seconds)
        if self._status.elapsed - self._saved_elapsed >= 1:
            with self._store.transaction(durable=False):
                self._save_status()

    def close(self) -> None:
        """Frees the campaign's folder. A campaign that has not ended is left ready to resume."""
        if self._status.state == "running":
            with suppress(StoreError), self._store.transaction():
                # From the store, since an interrupt may have come between changing the ledger and committing.
                self._status = replace(
                    self._store.status(), state="interrupted", elapsed=self._status.elapsed
                )
                self._store.set({"status": asdict(self._status)})
        self._store.close()

    def _resume(self, seed: int | None, rounds: Rounds, recipe: Recipe) -> None:
        definition, store = self._definition, self._store
        blank = Status(definition.name, "running", definition.settings.stop.error, definition.rule)
        self.notices = [*definition.notices, *rounds.notices, *start_or_resume(store, definition, blank)]
        before = store.status()
        seed = before.seed if seed is None else seed
        with store.transaction():
            self._ledger = Ledger(store, definition)
            self._pilot = Pilot(store, definition, self._ledger, rounds, recipe, seed)
            self._status = replace(blank, seed=seed, elapsed=before.elapsed, **self._pilot.figures)
            if self._status.error_bound is not None:
                self._status = replace(
                    self._status, forecast=before.forecast, forecast_seconds=before.forecast_seconds
                )
            self._save_status()

    def _between_rounds(self) -> None:
        """Ends the campaign, or draws the next round, or leaves it to wait for the jobs that are out."""
        # An early model has not seen every value, and its audit says what that costs.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            step = self._pilot.step(self._status, self.time_left, max(self.slots, 1))
        if step:
            with self._store.transaction():
                self._ledger.add_round(step.draws)
                self._status = step.status
                self._save_status()

    def _save_status(self) -> None:
        ledger = self._ledger
        hosts, factors = (
            ledger.roster.figures(),
            ledger.calibration.scale.periods.get(self._definition.learned[0], {}),
        )
        for name, host in hosts.items():
            host["factor"] = factors[name][-1].factor if name in factors else 1.0
        self._status = replace(
            self._status, measured=ledger.measured, failed=ledger.failed, runs=ledger.runs, hosts=hosts
        )
        self._store.set({"status": vars(self._status)})
        self._saved_elapsed = self._status.elapsed

    def _checked(self, metrics: float | Mapping[str, float] | None, status: str) -> dict[str, float]:
        if status != "ok":
            if metrics:
                raise ValueError(f"A run with status '{status}' has no metrics.")
            return {}
        definition = self._definition
        if not isinstance(metrics, Mapping):
            metrics = {} if metrics is None else {definition.learned[0]: metrics}
        if not set(definition.learned) <= set(metrics) <= set(definition.metrics):
            raise ValueError(
                f"Tell {definition.learned} and no metric but {definition.metrics}, not {list(metrics)}."
            )
        if not all(map(math.isfinite, metrics.values())):
            raise ValueError(f"{dict(metrics)} are not all finite. Tell a failure as status='failed'.")
        return {name: value if type(value) is int else float(value) for name, value in metrics.items()}
