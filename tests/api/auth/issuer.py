"""An OIDC issuer on loopback."""

import json
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from tests.support.fake_server import Response, Server

AUDIENCE = "the-app"


def new_key():
    return rsa.generate_private_key(65537, 2048)


class Issuer(Server):
    def __init__(self):
        self.keys = {"first": new_key()}
        self.is_down = False
        super().__init__(self._publish)

    def token(self, subject="ann", *, key_id="first", key=None, algorithm="RS256", **claims):
        """A claim that is None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": subject, "exp": time.time() + 3600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        key = None if algorithm == "none" else key or self.keys[key_id]
        return jwt.encode(claims, key, algorithm, {"kid": key_id})

    def _publish(self, request):
        if self.is_down:
            return Response(503)
        keys = [
            RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": key_id, "use": "sig"}
            for key_id, key in self.keys.items()
        ]
        discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        document = {"keys": keys} if request.path == "/keys" else discovery
        return Response(200, json.dumps(document).encode())
