"""Whether more or less of a metric is better, as far as its name and its unit tell."""

import re
import shlex
from collections.abc import Sequence

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.quantities import unit_of

_LESS = re.compile(
    r"(run|wall|cpu|elapsed|exec)?times?|elapsed|durations?|latenc(y|ies)|delay|overhead|slowdown|cycles"
    r"|instructions|mem(ory)?|(max)?rss|size|allocs|allocated|energy|joules?|power|watts?|costs?|price"
    r"|loss(es)?|err(ors?)?|r?mse|ma[p]?e|perplexity|miss(es)?|faults?|fail(ures?|ed)|timeouts?|drop(s|ped)"
    r"|std(d?ev)?|variance|jitter"
)
_MORE = re.compile(
    r"throughput|thrpt|tput|goodput|bandwidth|speedup|efficiency|accuracy|acc|recall|auc|auroc|f1|r2"
    r"|reward|psnr|ssim|vmaf|bleu|[kmgt]flops|iops|[qrtf]ps|[kmg]bps"
)
_PROBABLY_MORE = re.compile(r"scores?|precision|speed|quality|fitness|gain|hits?|ops|flops")
_AMOUNTS = ("mem", "memory", "size", "allocated")  # of which more in a second is better
_UNITS = ("s", "ms", "us", "ns", "sec", "secs", "seconds", "bytes", "kb", "mb", "gb", "cpu")
_RATE = re.compile(r"( per ?|/ ?)(s|sec(ond)?|ms|us|min(ute)?|h(our)?)\b")
_QUALIFIER = re.compile(r" (to|at|for|per|of) .*")  # "time to accuracy" is a time


def implied_goal(name: str, unit: str = "") -> str | None:
    """None if the name leaves doubt. Its last telling word decides, as in `memory_bandwidth`."""
    text = _spaced(name)
    words = re.findall(r"[a-z]+\d*", _QUALIFIER.sub("", _RATE.sub("", text)))
    telling = [word for word in words if _LESS.fullmatch(word) or _MORE.fullmatch(word)]
    base = found.base if (found := unit_of(unit)) else ""
    if base in ("s", "B"):
        return "min"
    if "neg" in words:  # scikit-learn's name for a loss that it has turned into a score
        return "max"
    if base or _RATE.search(text):
        telling = [word for word in telling if word not in _AMOUNTS] or ["throughput"]
    if telling:
        return "max" if _MORE.fullmatch(telling[-1]) else "min"
    return "min" if set(words) & set(_UNITS) and not any(map(_PROBABLY_MORE.fullmatch, words)) else None


def guessed_goal(name: str) -> str:
    """For a name that implies no goal."""
    return "max" if any(map(_PROBABLY_MORE.fullmatch, re.findall("[a-z]+", _spaced(name)))) else "min"


def stated_goals(maximized: Sequence[str], minimized: Sequence[str]) -> dict[str, str]:
    """What `--maximize` and `--minimize` say."""
    for name in set(maximized) & set(minimized):
        raise InputError("--minimize", f"names '{name}', as --maximize does", "Give one of the two.")
    return dict.fromkeys(maximized, "max") | dict.fromkeys(minimized, "min")


def assumption(metric: str, goal: str, is_campaign: bool = False) -> str:
    """For a metric whose goal nobody has stated."""
    way, other = ("more", "min") if goal == "max" else ("less", "max")
    remedy = f"learn with `--{other}imize {shlex.quote(metric)}`"
    if is_campaign:
        remedy = f'write `goal = "{other}"` under `[metrics.{metric}]`'
    return f"It is only assumed that {way} {metric} is better. If not, {remedy}."


def _spaced(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name).lower()
    return words.replace("speed up", "speedup")
