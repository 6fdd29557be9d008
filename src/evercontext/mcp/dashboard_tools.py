"""The tool that gives the dashboard's figures."""

from evercontext.mcp.tool_set import ToolSet


class DashboardTools(ToolSet):
    pass
