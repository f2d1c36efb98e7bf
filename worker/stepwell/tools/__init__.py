"""Running one tool call: timeouts, isolation, MCP and sandboxed code."""
