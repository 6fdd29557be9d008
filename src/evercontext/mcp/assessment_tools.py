"""The tools for assessments and lessons."""

from evercontext.mcp.tool_set import ToolSet


class AssessmentTools(ToolSet):
    pass
