"""A host that never ends its session: `python host.py COMMANDS SESSION MOMENT`. It prints a line at MOMENT.

COMMANDS is JSON, with the command of each hook and, if the session has one, of the MCP server.
"""

import json
import subprocess
import sys
import time

commands, session, moment = json.loads(sys.argv[1]), sys.argv[2], sys.argv[3]


def reach(here):
    if here == moment:
        print(flush=True)
        time.sleep(600)


def start(command):
    return subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def send(server, method, **fields):
    print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)


def connect():
    server = start(commands["server"])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    send(server, "initialize", id=1, params=hello)
    reach("server starting")
    assert "result" in json.loads(server.stdout.readline())
    send(server, "notifications/initialized")
    call = {"name": "ec_decision_create", "arguments": {"title": f"Queue the mail of {session}"}}
    send(server, "tools/call", id=2, params=call)
    reach("server in a call")
    assert not json.loads(server.stdout.readline())["result"].get("isError")
    reach("server idle")


if "server" in commands:
    connect()
for event, fields in (("SessionStart", {"source": "startup"}), ("UserPromptSubmit", {"prompt": "mail"}), ("Stop", {})):
    hook = start(commands[event])
    hook.stdin.write(json.dumps({"session_id": session, **fields}))
    hook.stdin.flush()
    reach(f"{event} reading")
    hook.stdin.close()
    reach(f"{event} running")
    hook.wait()
reach("idle")
