"""Calls the tools of `pineforge mcp` through the official client."""

import json
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from stand_in import BINARY

EVERYTHING = ["--tools", "desktop", "--allow", "loss,any"]


@contextmanager
def connect(app, options=EVERYTHING, timeout_ms=15_000):
    environment = app.environment | {"PINEFORGE_DESKTOP_TIMEOUT_MS": str(timeout_ms)}
    server = StdioServerParameters(command=BINARY, args=["mcp", *options], cwd=app.folder, env=environment)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Assistant(portal, client)


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def listed(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def result(self, tool, /, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def call(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    def error(self, tool, code, /, **arguments):
        """Asserts that the call fails with `code`, and returns its message and hint."""
        result = self.result(tool, **arguments)
        assert result.is_error and result.structured_content["error"] == code, result.content[0].text
        return result.content[0].text

    def page(self, expression):
        """Returns a value of the stand-in's own state."""
        return self.call("ui_evaluate", expression=expression)["result"]
