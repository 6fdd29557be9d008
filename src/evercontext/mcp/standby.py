"""The server of the Claude Code plugin where it is not wanted. One that only ended would be shown as broken."""

from __future__ import annotations

from mcp.server import MCPServer

from evercontext import __version__
from evercontext.agents import claude


def serve_nothing() -> None:
    MCPServer(claude.MCP_SERVER, version=__version__, log_level="WARNING").run("stdio")
