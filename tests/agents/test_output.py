import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcamp.agents.process import output

PIECES = [b"n=1", b"n=23", b"4", b"\n", b" ", b"\xff", "é".encode(), b"x" * 30]


@pytest.mark.parametrize("pattern", [r"n=(\d{1,9})", r"^n=(\d{1,9})$", r"é(\d)"])
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=60), cut=st.integers(1, 20))
def test_the_last_match_does_not_depend_on_how_the_output_is_cut(pattern, pieces, cut):
    data = b"".join(pieces)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "LONGEST_MATCH", 16)
        cuts = (data[start : start + cut] for start in range(0, len(data), cut))
        found = output.OutputSearch({"n": pattern}).last_matches(cuts)
    assert [match.group for match in found.values()] == re.findall(
        pattern, data.decode(errors="replace"), re.MULTILINE
    )[-1:]
