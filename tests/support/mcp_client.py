"""The official MCP client, pointed at an installation's `/mcp`."""

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Agent:
    """A client that sends `key`, or connects to the Unix socket `socket`.

    `options` go to the SDK's `Client`.
    """

    def __init__(self, url="http://localhost", key=None, socket=None, **options):
        self.url = f"{url}/mcp"
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.socket = socket and str(socket)
        self.options = options

    def tools(self):
        return self.session(lambda client: client.list_tools()).tools

    def call(self, tool, /, **arguments):
        """The SDK's result. `structured_content` is the API's JSON, also when `is_error` is set."""
        return self.session(lambda client: client.call_tool(tool, arguments))

    def answer(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        """The first of the errors, as `{code, detail, attr}`."""
        result = self.call(tool, **arguments)
        assert result.is_error, result.content
        return result.structured_content["errors"][0]

    def session(self, work):
        async def run():
            # Loading the certificates takes longer than a call, and these servers speak no TLS.
            transport = httpx2.AsyncHTTPTransport(uds=self.socket, verify=False)
            async with (
                httpx2.AsyncClient(transport=transport, headers=self.headers, timeout=60) as http,
                Client(streamable_http_client(self.url, http_client=http), **self.options) as client,
            ):
                return await work(client)

        return anyio.run(run)
