"""The keys of a campaign file, with their types and defaults."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from perfcamp.inventory.campaigns.amounts import byte_count, fraction, is_number, seconds
from perfcamp.inventory.names import Aggregation


def _repeats(value: Any) -> int | str:
    if value != "auto" and (type(value) is not int or value < 1):
        raise ValueError('Write a whole number from 1, or "auto".')
    return "auto" if value == "auto" else int(value)


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _codes(value: Any) -> list[int]:
    codes = _as_list(value)
    if not codes or any(type(code) is not int or not 0 <= code < 256 for code in codes):
        raise ValueError("List whole numbers from 0 to 255, such as [0, 10].")
    return codes


def _marks(value: Any) -> list[float]:
    marks = _as_list(value)
    if not all(map(is_number, marks)):
        raise ValueError("List the numbers that mark a failed run, such as [-1], or [] if none does.")
    return list(map(float, marks))


def _inherited(value: Any) -> list[str] | None:
    if isinstance(value, bool):
        return None if value else []
    if not (isinstance(names := listed(value), list) and all(isinstance(name, str) for name in names)):
        raise ValueError('Write true, false, or the names of variables: ["LD_LIBRARY_PATH"].')
    return names


def _shell(value: Any) -> bool | str:
    is_command = isinstance(value, str) and re.fullmatch(r"[\w./+-]+( +[\w+-]+)*", value)
    if isinstance(value, bool) or (is_command and value not in ("true", "false")):
        return value  # type: ignore[no-any-return]
    raise ValueError('Write true or false without quotes, or name a shell: "bash".')


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


def _by_own_name(value: Any) -> Any:
    value = listed(value)
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return {name.removesuffix(".in"): name for name in value}
    return value


Seconds = Annotated[float, BeforeValidator(seconds)]
Bytes = Annotated[int, BeforeValidator(byte_count)]
Fraction = Annotated[float, BeforeValidator(fraction)]
Texts = Annotated[list[str], BeforeValidator(listed)]
Text = Annotated[str, BeforeValidator(_as_text)]
Templates = Annotated[dict[str, str], BeforeValidator(_by_own_name)]


class Section(BaseModel):
    """A table of a TOML file. It refuses unknown keys, and values of the wrong type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class OptionSection(Section):
    """An entry of `[options]`, written as a table."""

    values: list[Any] | None = None
    min: Any = None
    max: Any = None
    step: Any = None
    factor: Any = None
    continuous: bool = False
    scale: Literal["linear", "log"] = "linear"
    on: Text | None = None
    off: Text | None = None
    when: str | None = None
    default: Any = None
    flag: str = ""
    workload: bool = False
    weights: list[float] | dict[str, float] | None = None


class SystemSection(Section):
    """`[system]`: how the program is built and run, or the table that is replayed."""

    use: str | None = None
    replay: str | None = None
    where: dict[str, Text] = {}
    columns: dict[str, Literal["option", "workload", "ignore"]] = {}
    failed: Annotated[list[Text], BeforeValidator(_as_list)] = []
    files: Texts = []
    needs: dict[str, str] = {}
    shell: Annotated[bool | str, BeforeValidator(_shell)] = False
    prepare: Texts = []
    inside: str | None = None
    setup: Texts = []
    build: Texts = []
    build_env: dict[str, Text] = {}
    build_templates: Templates = {}
    build_timeout: Seconds | None = None
    build_cache: Bytes = 2 << 30
    share_builds: bool = False
    service: Texts = []
    service_apart: bool = False
    ready: Texts = []
    ready_timeout: Seconds = 30
    before: Texts = []
    run: Texts = []
    suite: str | None = Field(default=None, min_length=1)
    nodes: Text | None = None
    stdin: str | None = None
    exit_codes: Annotated[list[int], BeforeValidator(_codes)] = [0]
    expect: str | None = None
    check: Texts = []
    after: Texts = []
    memory_limit: Bytes | None = None
    inherit_env: Annotated[list[str] | None, BeforeValidator(_inherited)] = None
    env: dict[str, Text] = {}
    templates: Templates = {}
    timeout: Seconds | None = None


class MetricSection(Section):
    """`[metrics.NAME]`: where a metric is read, and whether more or less is better."""

    pattern: str | None = None
    json_path: str | None = Field(None, alias="json")
    column: str | None = None
    row: str | None = None
    formula: str | None = None
    unit: str = Field("", max_length=30)
    decimal: Literal[".", ","] | None = None
    failed: Annotated[list[float] | None, BeforeValidator(_marks)] = None
    goal: Literal["min", "max"] = "min"
    source: str = Field("stdout", alias="from")


class MeasureSection(Section):
    """`[measure]`: the runs that each configuration gets."""

    repeats: Annotated[int | Literal["auto"], BeforeValidator(_repeats)] = "auto"
    precision: Fraction | None = None
    min_repeats: int = Field(default=3, ge=2)
    max_repeats: int = Field(default=20, ge=2)
    warmup: int = Field(default=0, ge=0)
    pin: bool = True
    calibrate: bool = True
    ignore_changes: Texts = []


class LearnSection(Section):
    """`[learn]`: the metrics, the learner and the sampling strategy."""

    metric: Texts = []
    learner: str = "auto"
    parameters: dict[str, Any] = {}
    mode: Literal["model", "search"] = "model"
    require: Texts = []
    across: Aggregation = "mean"
    sampling: str = "active"
    numeric: str | None = None
    start_from: Texts = Field(default=[], alias="from")


class StopSection(Section):
    """`[stop]`: the target and the limits."""

    error: Fraction = 0.1
    rule: str = "confident"  # a campaign checks it against the rules that there are
    max_configurations: int | None = Field(default=None, ge=1)
    max_time: Seconds | None = None


class CampaignSection(Section):
    """The top level of a campaign file."""

    space: str | None = None
    constraints: Texts = []
    options: dict[str, Any] = {}
    system: SystemSection = SystemSection()
    baseline: dict[str, Text] | None = None
    metrics: dict[str, MetricSection] = {}
    measure: MeasureSection = MeasureSection()
    learn: LearnSection = LearnSection()
    stop: StopSection = StopSection()
