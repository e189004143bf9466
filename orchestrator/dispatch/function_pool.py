"""The pool that calls a Python function on the workers of a user's Dask cluster."""

import cloudpickle
from distributed import Client

from perfcamp.agents import protocol
from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.campaigns.secrets import SECRET_RULE
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator.dispatch.agent_client import AgentClient, AgentError
from perfcamp.orchestrator.dispatch.functions import CallReader
from perfcamp.orchestrator.dispatch.pinning import CorePinner
from perfcamp.orchestrator.dispatch.placement import PendingJob
from perfcamp.orchestrator.dispatch.pool import HostPool, ReadyHost
from perfcamp.orchestrator.events import ignore
from perfcamp.orchestrator.records import Job, Result


class FunctionPool(HostPool):
    """Sends the function to each worker once, and then only the options of each call."""

    def __init__(self, client: Client, definition: Definition) -> None:
        super().__init__(client, CorePinner(False, ignore))
        self._definition, self._readers = definition, list(map(CallReader, definition.versions))
        try:
            self._pickled = cloudpickle.dumps([reader.callable for reader in self._readers])
        except Exception as error:
            remedy = "Open files, locks and connections inside the function, not around it."
            raise InputError("measure", f"cannot be sent to the workers: {error}", remedy) from None

    async def _prepare(self, agent: AgentClient) -> tuple[protocol.HostDescription, dict[str, float]]:
        await agent.load()
        try:
            request = protocol.LoadFunction(self._pickled, SECRET_RULE, self._definition.calibrates)
            return await agent.call(request), {}
        except AgentError as error:
            remedy = "Install the modules that the function imports on the workers."
            raise InputError(agent.host.name, f"cannot load the function: {error}", remedy) from None

    def _pending_job(self, job: Job) -> PendingJob:
        return PendingJob(job)

    async def _make(self, hosts: list[ReadyHost], slot: int, pending: PendingJob) -> Result:
        agent, load, description, _ = hosts[0]
        version, values = self._definition.locate(pending.job.configuration)
        call = await agent.call(protocol.CallFunction(version, values))
        return self._readers[version].result(values, call, load.name, description.facts)
