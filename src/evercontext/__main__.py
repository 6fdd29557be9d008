"""The `ec` program. Hooks are dispatched before anything heavy is imported."""

import gc
import io
import os
import sys
import time


def main() -> None:
    started = time.monotonic()
    gc.disable()  # importing makes many objects and no garbage; a hook ends before it would matter
    if sys.platform == "win32":
        _adapt_to_windows()
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        sys.dont_write_bytecode = False  # or PYTHONDONTWRITEBYTECODE would have every prompt compile the hook anew
        from evercontext.hooks.entry import run

        run(arguments[1:], started)
    else:
        try:
            _run_command(arguments)
        except KeyboardInterrupt:  # while it loads; later, Typer does the same
            sys.exit(130)


def _run_command(arguments: list[str]) -> None:
    from evercontext.cli.app import create_app, run

    app = create_app("".join(arguments[:1]) or _being_completed())
    gc.freeze()
    gc.set_threshold(50_000)  # an import or an index holds many rows at once
    gc.enable()
    try:
        run(app)
    finally:
        gc.freeze()  # or the interpreter would spend a fifth of a second collecting on its way out


def _being_completed() -> str:
    """The command whose words the shell asks for, so that Tab does not load all the others."""
    line = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
    words = (line + "_").split()  # a space at the end starts another word
    return words[1] if "_EC_COMPLETE" in os.environ and len(words) > 2 else ""


def _adapt_to_windows() -> None:
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"  # or a git.exe in the repository would be run
    for stream in (sys.stdout, sys.stderr) if "PYTHONIOENCODING" not in os.environ else ():
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():  # a pipe would get a legacy code page
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


if __name__ == "__main__":
    main()
