"""Reading `prepare` and `inside`, which give a campaign's commands the site's software."""

import os
import re
from collections.abc import Container, Mapping

from perfcamp.inventory.campaigns.commands import Command
from perfcamp.inventory.campaigns.placeholders import HOST_VALUES
from perfcamp.inventory.campaigns.source import CampaignSource
from perfcamp.inventory.spaces.options import Option

_KNOWN_ON_ENTERING = ("_slot", "_python")


def check_prepare(source: CampaignSource, options: Mapping[str, Option]) -> None:
    """Its lines go to the shell as they are, so a placeholder would arrive with its braces."""
    text = "\n".join(source.settings.system.prepare)
    if "\0" in text:
        raise source.error(("system", "prepare"), "holds a NUL character", "Remove it.")
    for name in re.findall(r"(?<!\$)\{(\w+)\}", text):
        if name in options or name in HOST_VALUES:
            why = f"mentions {{{name}}}, but it runs once on each host, for all runs"
            raise source.error(
                ("system", "prepare"), why, "Set that in `env`, or in the command that needs it."
            )


def read_inside(source: CampaignSource, options: Mapping[str, Option], shipped: Container[str]) -> list[str]:
    """A word that names a file beside the campaign file, such as an image, becomes that file's full path."""
    if (text := source.settings.system.inside) is None:
        return []
    place = ("system", "inside")
    command = Command(text, False, options, source.where(place))
    unknown = [name for name in HOST_VALUES if f"{{{name}}}" in text and name not in _KNOWN_ON_ENTERING]
    if names := sorted(command.mentions) + unknown:
        why = f"mentions {{{names[0]}}}, but it is the same for every command"
        raise source.error(
            place, why, "Remove that. For a container that differs between runs, name it in `run`."
        )

    def located(word: str) -> str:
        path = os.path.abspath(os.path.join(source.path.parent, word))
        is_file_name = (
            re.fullmatch(r"[^\0]*[./][^\0]*", word) and word.strip("./") and not os.path.isabs(word)
        )
        return (
            path if is_file_name and os.path.normpath(word) not in shipped and os.path.exists(path) else word
        )

    return list(map(located, command.arguments(HOST_VALUES)))
