"""Signature Version 4, from AWS's description, for stand-ins that must check a signed request."""

import hashlib
import hmac
import os
from urllib.parse import quote


def signature(method, query, headers, time, scope):
    """Of a request for `/` with no body, under the secret key in the environment."""
    names = sorted(headers)
    request = [
        method,
        "/",
        "&".join(f"{key}={quote(query[key], safe='')}" for key in sorted(query)),
        "".join(f"{name}:{headers[name]}\n" for name in names),
        ";".join(names),
        hashlib.sha256(b"").hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()
