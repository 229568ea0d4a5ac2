"""Builds the authentication headers, from a key or from the cloud's credentials for Bedrock and Vertex AI."""

import asyncio
import threading
from typing import Any

from bot.model import faults
from bot.model.providers import Endpoint

_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class NoCredentials(Exception):
    """Raised when the cloud's library gives no credentials.

    The library's message is dropped, because it may quote a secret.
    """

    def __init__(self, cause: Exception | None = None, is_transient: bool = False) -> None:
        self.fault = faults.SIGN_IN_FAILED if is_transient else faults.NO_CREDENTIALS
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            self.fault = faults.SIGN_IN_UNTRUSTED


class Credentials:
    """Authenticates the requests to one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # The cloud library's own credentials object, loaded on first use.
        self._cloud_credentials: Any = None
        self._lock = threading.Lock()

    async def headers_for(self, url: str, body: bytes) -> dict[str, str]:
        """Returns the authentication headers for a request. AWS signs the URL and the body."""
        endpoint = self._endpoint
        if endpoint.key:
            is_anthropic = endpoint.provider == "anthropic"
            return {"x-api-key": endpoint.key} if is_anthropic else {"authorization": f"Bearer {endpoint.key}"}
        if endpoint.provider == "bedrock":
            return await asyncio.to_thread(self._aws_signature, url, body)
        if endpoint.provider == "vertex":
            return await asyncio.to_thread(self._google_token)
        return {}

    def _aws_signature(self, url: str, body: bytes) -> dict[str, str]:
        from botocore import exceptions
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.session import Session

        try:
            with self._lock:
                self._cloud_credentials = self._cloud_credentials or Session().get_credentials()
            if self._cloud_credentials is None:
                raise NoCredentials
            request = AWSRequest("POST", url, data=body)
            SigV4Auth(
                self._cloud_credentials.get_frozen_credentials(), "bedrock-mantle", self._endpoint.region
            ).add_auth(request)
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            transient = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.CredentialRetrievalError)
            raise NoCredentials(error, is_transient=isinstance(error, transient)) from None
        return {name.lower(): value for name, value in request.headers.items()}

    def _google_token(self) -> dict[str, str]:
        import google.auth
        from google.auth.exceptions import GoogleAuthError, TransportError

        from bot.model.google_transport import new_transport

        try:
            with self._lock:
                if not (self._cloud_credentials and self._cloud_credentials.valid):
                    transport = new_transport()
                    self._cloud_credentials = (
                        self._cloud_credentials or google.auth.default([_GOOGLE_SCOPE], transport)[0]
                    )
                    self._cloud_credentials.refresh(transport)
        except GoogleAuthError as error:
            raise NoCredentials(error, is_transient=isinstance(error, TransportError) or error.retryable) from None
        return {"authorization": f"Bearer {self._cloud_credentials.token}"}
