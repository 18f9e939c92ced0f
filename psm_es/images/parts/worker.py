"""The process that reads one video or PDF. The file is its standard input, so it is told no path."""

import signal
import sys
from importlib import import_module

import msgspec

from psm_es.errors import BadImage
from psm_es.images.parts.contents import Contents, Request


def answer(request: Request) -> Contents | str:
    """Or the reason that the file is unusable."""
    reader = import_module(f"{__package__}.{request.media}")
    sys.stdin.buffer.seek(0)
    try:
        contents: Contents = reader.read(sys.stdin.buffer, request.positions, request.side)
    except BadImage as error:
        return str(error)
    except Exception as error:  # Decoders report damage with almost every type of exception.
        return f"damaged {request.media}: {getattr(error, 'strerror', '') or error}"
    return contents if contents.parts else f"this {request.media} has no picture that can be read"


if __name__ == "__main__":
    asked = msgspec.json.decode(sys.argv[1], type=Request)
    if sys.platform != "win32":
        signal.alarm(2 * asked.seconds)
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer(asked)))
