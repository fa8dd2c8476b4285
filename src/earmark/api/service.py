"""The verb that serves the home over HTTP."""

from collections.abc import Callable

from earmark.api.base import Base
from earmark.store.home import Home


class Service(Base):
    def serve(self, port: int = 8000, host: str = "127.0.0.1", tell: Callable[[str], None] = print) -> None:
        """Serves the HTTP API and the review page until it is interrupted. `tell` is given the address."""
        from earmark.web.server import serve

        serve(Home(self.home, self.settings), host, port, tell)  # a server keeps its catalogue open
