"""One typed function per use case, returning data that serves both --json and MCP."""
