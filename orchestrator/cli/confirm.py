"""`perfcamp best --confirm`."""

from dataclasses import asdict, dataclass, replace

from inventory.errors import InputError
from inventory.spaces.options import Configuration
from inventory.tables.measurements import Measurements
from orchestrator.answers.contest import Contest, Outcome
from orchestrator.answers.knowledge import Knowledge
from orchestrator.campaign.hosts.conditions import Conditions
from orchestrator.cli.printing import say
from orchestrator.cli.signals import stop_on_signals
from orchestrator.clusters.choice import Choice
from orchestrator.dispatch.opening import open_runner
from orchestrator.dispatch.single import SingleRuns
from orchestrator.records import Result
from orchestrator.store.writer import Store
from orchestrator.wording import counted


@dataclass(frozen=True)
class Confirmation:
    """How it was asked for."""

    campaign: str | None
    turns: int
    choice: Choice

    def carry_out(
        self,
        knowledge: Knowledge,
        configurations: list[Configuration],
        metric: str,
        goal: str,
        where: list[str],
    ) -> Outcome:
        """Each run is stored as it ends. The campaign's own results stay as they are."""
        folder = knowledge.path
        if not folder.is_dir():
            raise InputError(
                folder, "is a model file, which has no program to run", "Name a campaign's folder."
            )
        definition = knowledge.definition().runnable()
        turns, warmup = self.turns, definition.settings.measure.warmup
        if isinstance(table := definition.system, Measurements):
            turns, warmup = 1, 0
            if definition.baseline and table.space.key(definition.baseline) not in (table.space.rows or ()):
                raise InputError(
                    definition.path, "its baseline is no row of the table", "Choose one that is."
                )
        stop_on_signals()
        with (
            Store(folder) as store,
            open_runner(definition, self.choice.opener(), folder, None, say) as runner,
        ):
            runs, conditions = SingleRuns(runner, warmup), Conditions([metric])
            say(f"Measuring {counted(len(configurations), 'configuration')} in {counted(turns, 'turn')}.")

            def measure(configuration: Configuration) -> Result:
                result = runs.make(configuration)
                conditions.see(result)
                with store.transaction():
                    store.add_contest_run(configuration, result)
                return result

            outcome = Contest(measure, metric, goal, turns).hold(configurations, definition.baseline)
            outcome = replace(outcome, notes=[*outcome.notes, *(text for _, text in conditions.warnings())])
            asked = {"verdict": outcome.verdict, "goal": goal, "where": where}
            with store.transaction():
                store.set({"confirmed": asdict(outcome) | asked})
        return outcome
