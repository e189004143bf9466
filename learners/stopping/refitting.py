"""When a model is worth fitting again."""

_STALE_SECONDS = 30


def worth_refitting(fitted_rows: int, rows: int, decides: bool, seconds: float = 0.0) -> bool:
    """A model whose error `decides` the end is refitted when the sample has grown by a tenth.

    So learning stays in proportion to measuring. Any other model is only kept fresh for whoever looks: when
    the sample has grown by a quarter and the last fit is some `seconds` old, or when it has grown tenfold.
    """
    growth = 1.1 if decides else 1.25 if seconds >= _STALE_SECONDS else 10
    return rows > fitted_rows and rows >= fitted_rows * growth
