"""A host that is lost in the middle of a TLS handshake."""

import asyncio
import importlib
import logging
import socket
import ssl

from tornado.iostream import SSLIOStream


async def cancel_connecting():
    with socket.create_server(("127.0.0.1", 0)) as server:
        stream = SSLIOStream(socket.socket(), ssl_options=ssl.create_default_context())
        connecting = stream.connect(server.getsockname(), server_hostname="host")
        with server.accept()[0] as peer:
            connecting.cancel()
            peer.shutdown(socket.SHUT_WR)
            while not stream.closed():
                await asyncio.sleep(0.001)


def test_it_prints_no_traceback_and_other_errors_still_do(caplog):
    importlib.import_module("perfcamp.orchestrator.clusters.scheduler")
    asyncio.run(cancel_connecting())
    assert not caplog.text
    logging.getLogger("asyncio").error("another", exc_info=asyncio.CancelledError())
    assert "another" in caplog.text
