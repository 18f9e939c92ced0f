"""Servers on loopback: any WSGI app, and a proxy to a real engine that injects faults."""

import threading
from contextlib import contextmanager

import urllib3
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server


class Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


@contextmanager
def serving(app, ssl_context=None):
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet, ssl_context=ssl_context)
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@contextmanager
def faulty(node, hook):
    """`hook(request, forward)` returns the response. `forward(body=None)` gets the engine's."""
    http = urllib3.PoolManager(ca_certs=node.ca_file, retries=False, maxsize=8)

    @Request.application
    def app(request):
        def forward(body=None):
            headers = {
                name: value for name, value in request.headers if name in ("Accept", "Authorization", "Content-Type")
            }
            data = request.get_data() if body is None else body
            reply = http.request(
                request.method, node.url + request.environ["RAW_URI"], body=data or None, headers=headers
            )
            passed = [
                (name, value)
                for name, value in reply.headers.items()
                if name.lower() in ("content-type", "x-elastic-product")
            ]
            return Response(reply.data, reply.status, passed)

        return hook(request, forward)

    with serving(app) as url:
        yield url
