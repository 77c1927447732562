"""Calls every tool of `berth mcp` through the official SDK, which checks results by schema."""

import asyncio
import os
import sys
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(berth: str) -> None:
    called: set[str] = set()
    news: list[str | None] = []

    async def hear(progress: float, total: float | None, message: str | None) -> None:
        news.append(message)

    server = StdioServerParameters(command=berth, args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:

        async def call(tool: str, **arguments: Any) -> Any:
            result = await session.call_tool(tool, arguments, progress_callback=hear)
            assert not result.is_error, result.content
            called.add(tool)
            return result.structured_content

        assert "sandbox" in ((await session.initialize()).instructions or "")
        tools = (await session.list_tools()).tools
        assert (await call("create", branch="a"))["state"] == "running"
        assert news
        assert (await call("list"))["sandboxes"][0]["name"] == "a"
        for tool in ["up", "setup", "status", "logs"]:
            await call(tool, sandbox="a")
        ran = await call("exec", sandbox="a", service="app", command=["sh", "-c", "echo $KEY"])
        assert ran["stdout"] == "[secret]\n", ran
        for tool in ["snapshot", "restore"]:
            await call(tool, sandbox="a", name="early")
        assert (await call("smoke", sandbox="a", commands=["echo", "sh"]))["counts"]["fail"] == 1
        await call("done", sandbox="a")
        assert (await session.call_tool("status", {"sandbox": "a"})).is_error
    print(f"called {len(called)} of {len(tools)} tools")


asyncio.run(main(sys.argv[1]))
