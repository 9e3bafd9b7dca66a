"""The HTML report that every kind of result has."""

import abc
import os
import uuid
from pathlib import Path
from typing import overload

from . import _errors
from ._server import Part


class HasPage(abc.ABC):
    """A result with an HTML report, which Jupyter shows when the result ends a cell."""

    @abc.abstractmethod
    def _page(self) -> Part: ...

    @overload
    def to_html(self, path: None = None) -> str: ...

    @overload
    def to_html(self, path: str | os.PathLike[str]) -> None: ...

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """The report, as a page that needs no network. It is written to `path`, or else returned."""
        page = self._page()
        if path is None:
            return str(page, "utf-8")
        destination = Path(path).expanduser()
        staged = destination.with_name(f".pineforge-{uuid.uuid4().hex}")
        try:
            staged.write_bytes(page)
            staged.replace(destination)
        except OSError as cause:
            raise _errors.error("file_unwritable", f"cannot write {path}: {cause.strerror}") from None
        finally:
            staged.unlink(missing_ok=True)
        return None

    def _repr_html_(self) -> str:
        # Inside quotes only these two need escaping, and the page is large.
        page = self.to_html().replace("&", "&amp;").replace('"', "&quot;")
        style = "width: 100%; height: 900px; border: 0"
        return (
            f'<iframe title="Report" sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'
        )
