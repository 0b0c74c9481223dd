"""Names the extra that supplies a missing optional package."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with open_spiel_vec[{extra}]. "
            f'In the source folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
