"""What stored values are made of: digests as names, and tables that are kept beside the JSON."""

import hashlib
import json
from typing import Annotated, Any

import polars as pl


def digest(data: object, length: int = 16) -> str:
    """Gives a short name for the data. It is made from JSON, so it outlasts the code."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:length]


class _StoredApart:
    """The context that pydantic is given saves a table and names it, or loads it by its name."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.with_info_plain_validator_function(
            lambda name, info: info.context(name, source),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda frame, info: info.context(frame), info_arg=True
            ),
        )


Frame = Annotated[pl.DataFrame, _StoredApart]
# Once stored, it is decoded only for those who collect it.
LargeFrame = Annotated[pl.LazyFrame, _StoredApart]
AnyFrame = pl.DataFrame | pl.LazyFrame


def collected(frame: AnyFrame) -> pl.DataFrame:
    # The streaming engine would cut a table that is in memory already into many pieces.
    return frame if isinstance(frame, pl.DataFrame) else frame.collect(engine="in-memory")
