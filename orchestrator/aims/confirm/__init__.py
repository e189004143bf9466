"""`perfcamp best --confirm`: ranking given configurations by fresh runs."""

CONFIRM_TURNS = 10  # runs of each candidate, unless `--turns` says otherwise
