"""A network between Diffproof and its services, all on loopback: TLS under a private authority, and a proxy."""

import asyncio
import base64
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

USER, PASSWORD = "build", "p@ss/w0rd"


class Network:
    """Puts servers behind TLS under the name `localhost`. `tunnels` lists the ports that the proxy was asked for."""

    def __init__(self, folder):
        self.authority = folder / "authority.pem"
        self.tunnels = []
        self._tls = _private_tls(self.authority, folder / "server.pem")
        self._ports = set()
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        self._proxy_port = await self._listen(self._proxy)
        self._tls_proxy_port = await self._listen(self._proxy, ssl=self._tls)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def proxy_url(self, scheme, password=PASSWORD):
        host = f"localhost:{self._tls_proxy_port}" if scheme == "https" else f"127.0.0.1:{self._proxy_port}"
        return f"{scheme}://{USER}:{quote(password, safe='@')}@{host}"

    async def behind_tls(self, url):
        """Returns the https address of a server that speaks plain HTTP."""
        inner = urlsplit(url)
        port = await self._listen(lambda reader, writer: _relay(reader, writer, inner.port), ssl=self._tls)
        self._ports.add(port)
        return f"https://localhost:{port}{inner.path}"

    async def _listen(self, serve, **options):
        async def serve_and_close(reader, writer):
            with suppress(OSError, EOFError, asyncio.CancelledError):
                await serve(reader, writer)
            writer.close()

        server = await asyncio.start_server(serve_and_close, "127.0.0.1", 0, **options)
        self._stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def _proxy(self, reader, writer):
        """Speaks SOCKS5 or HTTP CONNECT, wants a password, and leads only to the servers behind TLS."""
        is_socks = await reader.readexactly(1) == b"\x05"
        port = await (_socks_target if is_socks else _connect_target)(reader, writer)
        if port in self._ports:
            self.tunnels.append(port)
            writer.write(b"\x05\x00\x00\x01" + bytes(6) if is_socks else b"HTTP/1.1 200 Connected\r\n\r\n")
            await _relay(reader, writer, port)


async def _connect_target(reader, writer):
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    if base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode() in head:
        return int(head.split()[1].rpartition(":")[2])
    challenge = b'Proxy-Authenticate: Basic realm="proxy"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n'
    writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n" + challenge)
    return None


async def _socks_target(reader, writer):
    async def read_counted_bytes():
        return await reader.readexactly((await reader.readexactly(1))[0])

    await read_counted_bytes()
    writer.write(b"\x05\x02")
    await reader.readexactly(1)
    is_known = (await read_counted_bytes(), await read_counted_bytes()) == (USER.encode(), PASSWORD.encode())
    writer.write(b"\x01\x00" if is_known else b"\x01\x01")
    # Where a proxy is needed, its clients often cannot look up outside names, so it takes names only.
    if not is_known or await reader.readexactly(4) != b"\x05\x01\x00\x03":
        return None
    await read_counted_bytes()
    return int.from_bytes(await reader.readexactly(2))


async def _relay(reader, writer, port):
    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
                await sink.drain()
        sink.close()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


def _private_tls(authority_file, server_file):
    """Writes a new authority's certificate, and returns a server context that it has signed."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def sign(name, public_key, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "Test authority"))
        start, end = (datetime.now(UTC) + timedelta(days=days) for days in (-1, 1))
        builder = x509.CertificateBuilder(issuer, subject, public_key, x509.random_serial_number(), start, end)
        certificate = builder.add_extension(extension, critical=True).sign(authority_key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM)

    authority_file.write_bytes(sign("Test authority", authority_key.public_key(), x509.BasicConstraints(True, None)))
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    server_file.write_bytes(sign("localhost", key.public_key(), names) + pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return context
