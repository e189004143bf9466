"""Putting a report's page together.

`contents` works out the answers, and Jinja templates lay them out. The plots are matplotlib's SVG, so that
they need no scripts. `explorer.js` drives the controls, and draws with BokehJS from the installed `bokeh`
package. The page's content security policy allows only these scripts.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from perfcamp.learners.progress import steps
from perfcamp.learners.threads import one_thread
from perfcamp.orchestrator.analysis.explain import irrelevance
from perfcamp.orchestrator.analysis.predict import law_text
from perfcamp.orchestrator.analysis.recommendations import risk
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.plotting import as_svg
from perfcamp.orchestrator.report.answer import answer_of, best_line, caveats, described, headline
from perfcamp.orchestrator.report.changes import Outcome
from perfcamp.orchestrator.report.comparison import comparison_page
from perfcamp.orchestrator.report.contents import Contents, read_store
from perfcamp.orchestrator.report.explorer import explorer_data
from perfcamp.orchestrator.report.figures import FEWEST_AUDITED, named_figures
from perfcamp.orchestrator.report.refitting import readable
from perfcamp.orchestrator.report.template import Page, filled_page
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.wording import differences


@contextmanager
def quietly() -> Iterator[None]:
    """Without warnings of values that were never measured, or of letters that a font lacks."""
    with warnings.catch_warnings(action="ignore", category=UserWarning), one_thread():
        yield


def make_page(
    path: Path, metric: str | None = None, where: Sequence[str] = (), reloads: bool = False
) -> Page:
    """The report on a folder or a model file. A page that `reloads` shows its file anew every few seconds."""
    if not path.is_dir():
        return page_of(Contents(Results.load(path), None, metric, where))
    with StoreReader(path) as store:
        if comparison := Outcome.of(store):
            return comparison_page(store, comparison, reloads)
        results, history = read_store(store, metric)
    if results:
        return page_of(Contents(results, history, metric, where), reloads)
    parts = {"name": history.status.name, "history": history, "claim": headline(history.status)[0]}
    return filled_page("no_model.html", parts, {}, reloads)


def page_of(contents: Contents, reloads: bool = False) -> Page:
    results, history = contents.results, contents.history
    with quietly():
        parts = {
            "name": history.status.name if history else results.path.name,
            "contents": contents,
            "results": results,
            "history": history,
            "answer": answer_of(contents),
            "metrics": [
                _on_metric(contents, name, number)
                for number, name in enumerate(steps(contents.metrics, "metric"), 1)
            ],
            "front": _front(contents),
            "caveats": caveats(contents),
            "explorer": explorer_data(contents),
            "described": partial(described, results),
            "risk": risk,
            "best_line": partial(best_line, contents),
        }
        svgs = {name: as_svg(figure) for name, figure in named_figures(contents)}
        return filled_page("page.html", parts, svgs, reloads)


def _on_metric(contents: Contents, name: str, number: int) -> dict[str, Any]:
    results, history, explanation = contents.results, contents.history, contents.explanation(name)
    members = results.domain.choices.members
    leading = [own for effect in explanation.effects for own in members.get(effect.option, [effect.option])]
    simpler = partial(readable, results.model_of(name), name, own_error=results.error(name), leading=leading)
    return {
        "name": name,
        "suffix": f"-{number}" if number > 1 else "",  # of its plots' names
        "explanation": explanation,
        "irrelevance": irrelevance(results, explanation),
        "laws": [law_text(results, name, law) for law in explanation.growth],
        "is_audited": bool(history and len(history.audit(name)) >= FEWEST_AUDITED),
        "readable": {"formula": simpler(("influence",)), "tree": simpler(("cart", "decart"))},
    }


def _front(contents: Contents) -> dict[str, Any] | None:
    """What all members share is said once, as its difference from the baseline."""
    if len(members := contents.front.members) < 2:
        return None
    shown = [contents.results.shown(member.configuration) for member in members]
    baseline = contents.results.shown(contents.baseline or {})
    varied = {name for own in shown for name in differences(own, shown[0])}
    shared = {name: value for name, value in shown[0].items() if name not in varied}
    rows = [(member, differences(own, baseline | shared)) for member, own in zip(members, shown, strict=True)]
    return {"shared": differences(shared, baseline), "rows": rows, "size": contents.front.size}
