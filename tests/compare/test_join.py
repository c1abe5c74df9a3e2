"""The join goes by hashes, and must pair tests just as a join on their names would."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from bot.compare.join import joined
from bot.model.tests import STATUS

KEY = ["class", "name"]
# Few enough to meet often, and such that columns could be taken for each other.
names = st.sampled_from(["", "a", "b", "ab", "a_name_that_is_too_long_to_be_inlined"])
sides = st.dictionaries(st.tuples(names, names), st.sampled_from(["passed", "failed", "skipped"]))


def table(statuses):
    rows = [(*key, status) for key, status in statuses.items()]
    return pl.DataFrame(rows, {**dict.fromkeys(KEY, pl.String), "status": STATUS}, orient="row")


@given(sides, sides)
def test_every_test_of_either_side_has_one_row_with_both_statuses(head, base):
    rows = joined(table(head), table(base), KEY, "base_", ((), ()), (pl.lit(""), pl.lit("")))
    assert sorted(rows.select(*KEY, "status", "base_status").rows()) == [
        (*key, head.get(key, "missed"), base.get(key, "missed")) for key in sorted(head | base)
    ]
