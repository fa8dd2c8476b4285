"""Runs the application on uvicorn."""

import ipaddress
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from earmark.errors import EarmarkError
from earmark.store import tokens
from earmark.store.home import Home
from earmark.web.app import create_app

KEEP_ALIVE_S = 75  # longer than a proxy's, so that it is never this side that closes a connection about to be used
SHUTDOWN_S = 30  # for requests under way


def serve(home: Home, host: str, port: int, tell: Callable[[str], None]) -> None:
    """Until it is interrupted."""
    app = create_app(home)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise EarmarkError(f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for an ACK
    address, port = listener.getsockname()[:2]
    tell(f"Serving {home.path} at http://{f'[{address}]' if ':' in address else address}:{port}")
    if not ipaddress.ip_address(address).is_loopback:
        tell("Other machines can reach it, and it has no TLS. Put a proxy that has in front of it.")
    if all(token.revoked_at for token in home.query(tokens.listed)):
        tell("Nobody can sign in yet. `earmark token add NAME --role reviewer` makes a token for the page.")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("earmark").setLevel(logging.INFO)
    config = uvicorn.Config(
        app, log_config=None, server_header=False, timeout_keep_alive=KEEP_ALIVE_S, timeout_graceful_shutdown=SHUTDOWN_S
    )
    server = uvicorn.Server(config)
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])
    if not server.started:
        raise EarmarkError("The server could not start. The cause is above.")
