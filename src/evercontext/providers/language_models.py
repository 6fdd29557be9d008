"""One question to a language model, and its answer as text."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from evercontext.domain.text import clip, one_line
from evercontext.errors import ModelError
from evercontext.locations import MODEL_CALL_VARIABLE

# By back end: its address, where the client does not know it, and the variable that holds its key.
_SERVICES = {
    "openai": (None, "OPENAI_API_KEY"),
    "github": ("https://models.github.ai/inference", "GITHUB_TOKEN"),
    "ollama": ("http://localhost:11434/v1", None),
}
_RETRIES = 2
# With these the program runs no hook, starts no MCP server, has no tool and keeps no transcript.
_CLAUDE = ("-p", "--safe-mode", "--tools", "", "--no-session-persistence")


@dataclass(frozen=True)
class LanguageModel:
    backend: str
    name: str
    base_url: str
    seconds: int

    def check(self) -> None:
        """What can be told without a call."""
        variable = _SERVICES.get(self.backend, (None, None))[1]
        if self.backend == "claude" and not shutil.which("claude"):
            raise ModelError("The `claude` program is not on PATH. Install it, or change futures.default_backend.")
        if variable and not os.environ.get(variable):
            raise ModelError(f"The {self.backend} back end needs a key. Set {variable}.")
        if self.backend != "claude" and not self.name:
            raise ModelError(f"The {self.backend} back end needs a model: ec config futures.default_model NAME")

    def ask(self, instructions: str, text: str) -> str:
        return self._ask_claude(instructions, text) if self.backend == "claude" else self._ask_api(instructions, text)

    def _ask_api(self, instructions: str, text: str) -> str:
        import openai  # slow to import

        address, variable = _SERVICES[self.backend]
        key = os.environ[variable] if variable else "none"
        try:
            with openai.OpenAI(
                api_key=key, base_url=self.base_url or address, timeout=self.seconds, max_retries=_RETRIES
            ) as client:
                answer = client.chat.completions.create(
                    model=self.name,
                    messages=[{"role": "system", "content": instructions}, {"role": "user", "content": text}],
                )
            return str(answer.choices[0].message.content or "")
        except openai.APIStatusError as error:  # its text may repeat the key
            raise ModelError(f"The {self.backend} back end answered with status {error.status_code}.") from error
        except openai.OpenAIError as error:
            raise ModelError(f"The {self.backend} back end failed: {clip(one_line(str(error)), 200)}") from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"The {self.backend} back end did not answer as OpenAI's API does.") from error

    def _ask_claude(self, instructions: str, text: str) -> str:
        command = [shutil.which("claude") or "claude", *_CLAUDE, *["--model", self.name] * bool(self.name)]
        inherited = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR")  # from the hook that woke the worker
        env = {name: value for name, value in os.environ.items() if name not in inherited}
        try:
            with TemporaryDirectory() as empty:
                done = subprocess.run(
                    [*command, "--system-prompt", instructions],
                    input=text.encode(),
                    capture_output=True,
                    cwd=empty,
                    env=env | {MODEL_CALL_VARIABLE: "1"},
                    timeout=self.seconds,
                )
        except subprocess.TimeoutExpired as error:
            raise ModelError(f"`claude` did not answer in {self.seconds} s (futures.timeout_seconds).") from error
        if done.returncode:
            raise ModelError(
                f"`claude` failed: {clip(one_line((done.stderr or done.stdout).decode(errors='replace')), 200)}"
            )
        return done.stdout.decode(errors="replace")
