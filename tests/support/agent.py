"""An agent at work: it changes files, and fires the installed hooks around that as Claude Code does."""

import time

from tests.support.box import new_id


class Agent:
    def __init__(self, box, session="s", cwd=None):
        self.box, self.session, self.cwd = box, session, cwd or box.repo
        self.turn = None

    def prompt(self, text):
        self.turn = new_id()
        self.box.prompt(text, self.session, self.turn, cwd=self.cwd)
        return self

    def write(self, path, content):
        file = self.cwd / path
        original = file.read_text() if file.exists() else None
        response = {"type": "create" if original is None else "update", "originalFile": original}
        file.parent.mkdir(parents=True, exist_ok=True)
        return self._call(
            "Write", {"file_path": str(file), "content": content}, lambda: file.write_text(content), response
        )

    def edit(self, path, old, new):
        file = self.cwd / path
        original = file.read_text()
        assert original.count(old) == 1
        arguments = {"file_path": str(file), "old_string": old, "new_string": new}
        return self._call(
            "Edit", arguments, lambda: file.write_text(original.replace(old, new)), {"originalFile": original}
        )

    def shell(self, command, **fields):
        env = {"CLAUDE_CODE_SESSION_ID": self.session}
        return self._call(
            "Bash", {"command": command}, lambda: self.box.run("sh", "-c", command, cwd=self.cwd, env=env), {}, **fields
        )

    def commit(self, message="By the agent"):
        self.shell(f"git add -A && git commit -qm '{message}'")
        return self.box.git("rev-parse", "HEAD", cwd=self.cwd)

    def stop(self, reply="Done."):
        return self._fire("Stop", last_assistant_message=reply)

    def end(self):
        return self._fire("SessionEnd")

    def _call(self, tool, arguments, action, response, **fields):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": new_id()}
        self._fire("PreToolUse", **call)
        started = time.monotonic()
        action()
        duration = {"duration_ms": round((time.monotonic() - started) * 1000)}
        return self._fire("PostToolUse", **call, tool_response=response, **duration | fields)

    def _fire(self, event, **fields):
        self.box.fire(event, self.session, cwd=self.cwd, prompt_id=self.turn, **fields)
        return self
