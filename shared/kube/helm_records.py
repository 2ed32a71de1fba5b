"""Helm's record of a release's revision, as it keeps it in a Secret."""

import base64
import gzip
import io
import json
import zlib

from shared.kube.client import Json
from shared.models.failure import CutoverError

MAX_RECORD_BYTES = 20_000_000


def encoded(record: Json) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode(), mtime=0))).decode()


def decoded(secret: Json) -> Json:
    """It holds the user's values."""
    try:
        packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        return dict(json.loads(gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_RECORD_BYTES)))
    except (OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, RecursionError):
        raise unreadable(secret) from None


def unreadable(secret: Json) -> CutoverError:
    message = f"The Secret {secret['metadata']['name']} is not a Helm release of at most {MAX_RECORD_BYTES:,} bytes."
    return CutoverError.of("ReleaseUnreadable", message, by_hand="See what `helm history` says.")
