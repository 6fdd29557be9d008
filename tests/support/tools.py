"""Calling the MCP tools through a real client, in memory."""

import asyncio
import json

from mcp import Client

from evercontext.mcp.server import create_server


class RefusedError(Exception):
    pass


def caller(box):
    server = create_server(str(box.repo))

    async def ask(name, arguments, meta):
        async with Client(server) as client:
            return await client.call_tool(name, arguments, meta=meta)

    def call(name, meta=None, **arguments):
        result = asyncio.run(ask(name, arguments, meta))
        if result.is_error:
            raise RefusedError(result.content[0].text)
        return json.loads(result.content[0].text)

    return call
