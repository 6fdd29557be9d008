"""Read-only questions to git, through GitPython."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from evercontext.domain.text import storable
from evercontext.errors import EcError, GitMissingError
from evercontext.locations import GIT_HOOK_VARIABLES

if TYPE_CHECKING:
    from git import Git

_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


@dataclass(frozen=True)
class CommitSummary:
    subject: str
    stat: str
    files: list[str]


class Repository:
    def __init__(self, worktree: str) -> None:
        self._worktree = worktree

    @cached_property
    def _git(self) -> Git:
        """A command runner, not a `Repo`: it keeps no process or file open."""
        for name in GIT_HOOK_VARIABLES:
            os.environ.pop(name, None)
        try:
            from git import Git  # it starts a process on import, and most commands never need it
        except ImportError as error:
            raise GitMissingError("Cannot run git. Install it and put it on PATH.") from error
        runner = Git(self._worktree)
        # Without optional locks, `status` does not take the index lock from under the user's commit.
        runner.update_environment(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1", GIT_TERMINAL_PROMPT="0")
        return runner

    def run(self, *arguments: str) -> str | None:
        """Git's output, or None if it failed."""
        command = ["git", "-c", "core.quotePath=false", *arguments]
        status, output, _ = self._git.execute(command, with_extended_output=True, with_exceptions=False)
        return str(output) if status == 0 else None

    def resolve(self, revision: str) -> str | None:
        if not revision.isprintable():
            return None
        return self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def commit_time(self, revision: str) -> str | None:
        commit = self.resolve(revision)
        return commit and self.run("log", "-1", "--no-show-signature", "--format=%cI", commit)

    def user_name(self) -> str:
        return storable(self.run("config", "user.name") or "unknown")

    def hooks_folder(self) -> str:
        """Where git looks for hooks, whatever `core.hooksPath` says."""
        folder = self.run("rev-parse", "--git-path", "hooks")
        if folder is None:
            raise EcError(f"Git cannot read {self._worktree}. Run `git status` there to see why.")
        return os.path.normpath(os.path.join(self._worktree, folder))

    def is_tracked(self, path: str) -> bool:
        return bool(self.run("ls-files", "--", path))

    def files(self) -> list[str]:
        """Everything in the worktree that git does not ignore."""
        listed = self._listed("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [path for path in listed if os.path.lexists(os.path.join(self._worktree, path))]

    def uncommitted_files(self) -> list[str]:
        return [entry[3:] for entry in self._listed("status", "--porcelain", "-z", "--no-renames", "-uall")]

    def uncommitted_diff(self, paths: list[str]) -> str:
        """Plumbing, because `git diff` may rewrite the index."""
        diff = self.run("diff-index", "--patch", "--unified=0", *_PLAIN_DIFF, "HEAD", "--", *paths) if paths else ""
        return storable(diff or "")

    def summary(self, commit: str) -> CommitSummary:
        tree = ("diff-tree", "--root", "-r", "--no-commit-id", "--diff-merges=first-parent")
        return CommitSummary(
            storable(self.run("log", "-1", "--no-show-signature", "--format=%s", commit, "--") or ""),
            (self.run(*tree, "--shortstat", commit) or "").strip(),
            self._listed(*tree, "-z", "--name-only", commit),
        )

    def _listed(self, *arguments: str) -> list[str]:
        return [storable(entry) for entry in (self.run(*arguments) or "").split("\0") if entry]
