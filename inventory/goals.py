"""Whether more or less of a metric is better, as far as its name and its unit tell."""

import re
import shlex
from collections.abc import Sequence

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.quantities import unit_of

_LESS = re.compile(
    r"(run|wall|cpu|elapsed|exec)?times?|elapsed|durations?|latenc(y|ies)|delay|overhead|slowdown|cycles"
    r"|instructions|mem(ory)?|(max)?rss|size|allocs|allocated|energy|joules?|power|watts?|costs?|price"
    r"|loss(es)?|err(ors?)?|r?mse|ma[p]?e|perplexity|miss(es)?|faults?|fail(ures?|ed)|timeouts?|drop(s|ped)?"
    r"|std(d?ev)?|variance|jitter|p\d\d+"
)
_MORE = re.compile(
    r"throughput|thrpt|tput|goodput|bandwidth|speedup|efficiency|accuracy|acc|recall|auc|auroc|f1|r2"
    r"|reward|psnr|ssim|vmaf|bleu|[kmgt]flops|iops|[qrtf]ps|[kmg]bps"
)
_PROBABLY_MORE = re.compile(
    r"scores?|precision|speed|quality|fitness|gain|hits?|ops|flops|success|reduction|savings?|improvement"
)
_WORK = re.compile(  # of which more in a second is better
    r"ops?|operations|req(uest)?s?|queries|t(x|ransactions)|items|rows|records|tokens|frames|images|samples"
    r"|m(essage|sg)s?|events|bytes|[kmgt]i?b(it)?|[kmgt]?flops?|mem(ory)?|size"
)
_TIME_UNITS = ("s", "ms", "us", "ns", "sec", "secs", "seconds")
_UNITS = (*_TIME_UNITS, "bytes", "kb", "mb", "gb", "cpu")
_RATE = re.compile(r"( per ?|/ ?)(s|sec(ond)?|ms|us|min(ute)?|h(our)?)\b")
_QUALIFIER = re.compile(r" (to|at|for|per|of) .*")  # "time to accuracy" is a time


def implied_goal(name: str, unit: str = "") -> str | None:
    """None if the name leaves doubt. Its last telling word decides, as in `memory_bandwidth`."""
    words, is_rate = _words(name)
    base = found.base if (found := unit_of(unit)) else ""
    if base in ("s", "B"):
        return "min"
    if "neg" in words:
        return None
    for word in reversed(words):
        if _MORE.fullmatch(word) or ((is_rate or base) and _WORK.fullmatch(word)):
            return "max"
        if _LESS.fullmatch(word):
            return "min"
        if _PROBABLY_MORE.fullmatch(word) and not base:
            return None
    return "max" if base else "min" if set(words) & set(_UNITS) and not is_rate else None


def guessed_goal(name: str) -> str:
    """For a name that implies no goal. scikit-learn turns a loss into a score such as `neg_log_loss`."""
    words, is_rate = _words(name)
    is_negated = words[:1] == ["neg"] and any(map(_LESS.fullmatch, words))
    return "max" if is_rate or is_negated or any(map(_PROBABLY_MORE.fullmatch, words)) else "min"


def may_be_maximized(name: str, unit: str = "") -> bool:
    """Whether a metric that is minimized by default may well be one of which more is better."""
    is_ratio = bool({"rate", "ratio"} & set(_words(name)[0]))
    return not implied_goal(name, unit) and (is_ratio or guessed_goal(name) == "max")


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


def _words(name: str) -> tuple[list[str], bool]:
    """The words that say what it is, and whether it is so much of that in a time, as `req_s` is."""
    text = (
        re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|[_.-]", " ", name)
        .lower()
        .replace("speed up", "speedup")
    )
    words = re.findall(r"[a-z]+\d*", _QUALIFIER.sub("", _RATE.sub("", text)))
    is_short_rate = len(words) > 1 and words[-1] in ("s", "sec") and bool(_WORK.fullmatch(words[-2]))
    return words, is_short_rate or bool(_RATE.search(text))
