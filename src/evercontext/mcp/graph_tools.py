"""The tools that walk the graph."""

from evercontext.mcp.tool_set import ToolSet


class GraphTools(ToolSet):
    pass
