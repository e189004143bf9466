"""The errors that are no fault of the user's input. For those that are, see `inventory.errors`."""

from perfcamp.orchestrator.records import Result


class StoreError(Exception):
    """The store could not be written to. What it held before is safe."""

    @classmethod
    def of(cls, path: object, error: Exception) -> "StoreError":
        remedy = "What was stored is safe. Free some space or fix the disk, then run the same command."
        return cls(f"{path}: cannot be written to: {error}\n{remedy}")


class HostError(Exception):
    """The hosts can run nothing, through no fault of any configuration. `result` is the step that failed."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result
