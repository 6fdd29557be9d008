"""The whole store as one zip file. docs/export.md describes the format."""
