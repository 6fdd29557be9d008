"""The MCP server: parse, call one service, return its data."""
