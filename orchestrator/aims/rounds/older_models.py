"""Reading the models that a campaign or `learn` is to start from."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.translation import shared_options
from perfcamp.orchestrator.priors import Prior
from perfcamp.orchestrator.records import RunStatus
from perfcamp.orchestrator.store.reader import StoreReader

MOST_MODELS = 20


def read_priors(paths: Mapping[str, Path]) -> list[Prior]:
    """Each path is a campaign's folder or a model file, under the name that it is known by."""
    if len(paths) > MOST_MODELS:
        raise InputError("--from", f"names {len(paths)} models", f"Name at most {MOST_MODELS}.")
    return [_read(name, path) for name, path in paths.items()]


def check_overlap(prior: Prior, space: Space, metrics: Collection[str]) -> None:
    if not shared_options(prior.space, space):
        remedy = f"Options are matched by name and kind. The old model has {listing(prior.space.options)}."
        raise InputError(prior.name, f"shares no option with {listing(space.options)}", remedy)
    if not set(metrics) & set(known := dict.fromkeys(name for row in prior.rows.values() for name in row)):
        remedy = f"Metrics are matched by name. The old model has {listing(known)}."
        raise InputError(prior.name, f"shares no metric with {listing(metrics)}", remedy)


def priors_for(definition: Definition, folder: Path, named: Sequence[str | os.PathLike[str]]) -> list[Prior]:
    """Those of the campaign file, and those `named` besides. One that is stored already may be gone."""
    paths = {
        **{
            name: definition.path.parent / os.path.expanduser(name)
            for name in definition.settings.learn.start_from
        },
        **{os.path.normpath(name): Path(name) for name in named},
    }
    stored = []
    if paths:
        with suppress(InputError), StoreReader(folder) as store:
            stored = [name for name, _ in store.priors()]
    for name, path in paths.items():
        if folder.resolve() in (path.resolve(), path.resolve().parent) and folder.resolve() != Path.cwd():
            raise InputError(
                name, "is this campaign's own model", "Give the new campaign another folder with --dir."
            )
    priors = read_priors({name: path for name, path in paths.items() if name not in stored or path.exists()})
    for prior in priors:
        check_overlap(prior, definition.space, definition.learned)
    return priors


def _read(name: str, path: Path) -> Prior:
    """What the model has from still older ones comes as its predictions, so a chain of them does not grow."""
    from perfcamp.orchestrator.model import Model  # late: it takes a second

    model = Model.load(path)
    inherited = list(map(model.space.configuration, model.inherited))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        predicted = [model.predict(inherited, metric).tolist() for metric in model.learners]
    rows = {
        key: dict(zip(model.learners, values, strict=True))
        for key, *values in zip(model.inherited, *predicted, strict=True)
    }
    rows |= model.measured
    if path.is_dir():  # which has the metrics that were only recorded too
        with StoreReader(path) as store:
            worked = (stored for stored in store.configurations() if stored.status == RunStatus.OK)
            rows |= {model.space.key(stored.options): stored.metrics for stored in worked}
    return Prior(name, model.space, rows)
