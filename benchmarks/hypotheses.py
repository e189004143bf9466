"""The multigrid paper's four hypotheses, checked against a learned formula."""

from collections.abc import Iterator

import pandas as pd

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.influence import Influence

POINT, LINE = ("jacobi", "three-colour"), ("line", "zebra")
STEPS, IDLE = ("pre", "post"), ("alpha", "beta", "relaxation")


def hypotheses(model: Influence, configurations: pd.DataFrame) -> Iterator[list[str]]:
    """Each with whether it holds, and the evidence. Comparisons are made on all the configurations given."""

    def with_(option: str, value: str | int) -> Floats:
        return model.predict(configurations.assign(**{option: value}))

    def share(holds: object) -> float:
        return float(pd.Series(holds).mean())

    terms = [[(model.features_[factor.feature], factor.shape) for factor in term] for term in model.terms_]
    present = {(feature.option, feature.level) for term in terms for feature, _ in term}
    counts = {
        name: sum(option == name for option, _ in present) for name in ("smoother", "cycle", *STEPS, *IDLE)
    }
    stray = [name for name in IDLE if counts[name]]
    complete = counts["smoother"] >= 3 and all(counts[name] for name in ("cycle", *STEPS))
    evidence = f"{counts['smoother']} of 4 smoothers and {counts['cycle']} of 2 cycles appear"
    yield [
        "H1",
        _word(complete and not stray),
        f"{evidence}; of {', '.join(IDLE)}: {', '.join(stray) or 'none'}",
    ]

    shapes = [[shape for feature, shape in term if feature.option in STEPS] for term in terms]
    curved = sum(found not in ([], ["{}"]) for found in shapes)
    rising = min(share(with_(name, 8) > with_(name, 1)) for name in STEPS)
    yield [
        "H2",
        _word(not curved and rising == 1),
        f"{curved} terms are not linear in them; more is slower in {rising:.0%}",
    ]

    quicker = share(with_("cycle", "V") < with_("cycle", "F"))
    yield ["H3", _word(quicker == 1), f"V is quicker than F in {quicker:.0%}"]

    shares = {
        (one, other): share(with_("smoother", one) < with_("smoother", other))
        for one in POINT
        for other in LINE
    }
    evidence = "; ".join(f"{one} beats {other} in {found:.0%}" for (one, other), found in shares.items())
    yield ["H4", _word(min(shares.values()) == 1), evidence]


def _word(holds: bool) -> str:
    return "holds" if holds else "does not hold"
