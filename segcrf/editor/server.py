"""The server that answers at the editor's addresses."""

import os
import socket

from flask import Flask
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from segcrf.base.errors import InputError
from segcrf.editor.guards import HOST


def listening_server(app: Flask, port: int) -> BaseWSGIServer:
    """Return a server that is bound to `port` of this machine alone; 0 takes any free port."""
    # Bound here, because Werkzeug would print its own message and end the process.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"can't listen on port {port} ({reason}): choose another") from error
    with listener:
        return make_server(HOST, port, app, True, request_handler=_Handler, fd=listener.fileno())


class _Handler(WSGIRequestHandler):
    # Otherwise a short answer can wait 40 ms for its header to be acknowledged.
    disable_nagle_algorithm = True

    def log_request(self, *_: object, **__: object) -> None:
        """Keep the terminal free of a line for each stroke."""
