"""The manual's pages, the code on them, and a reader who types it."""

import os
import re
import shlex
import subprocess
from itertools import takewhile
from pathlib import Path

from tests.services import program
from tests.support import COMMAND, ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
URL, BROKER = "http://127.0.0.1:8484", "127.0.0.1:9092"

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
_COMMAND = re.compile(r"\S(?:[^\n]*<<'END'\n.*?\nEND|(?:\\\n|[^\n])*)", re.S)


def page(name):
    return PAGES[name].read_text()


def sections(path):
    """The text under each heading, by its anchor as GitHub makes it."""
    found = {}
    for part in re.finditer(rf"{_BLOCK.pattern}|^#+ (?P<title>[^\n]*)|[^\n]+", path.read_text(), _BLOCK.flags):
        if part["title"]:
            parts = found.setdefault(re.sub(r"[^\w -]", "", part["title"].lower()).replace(" ", "-"), [])
        else:
            parts.append(part[0])
    return {anchor: "\n".join(parts) for anchor, parts in found.items()}


def blocks(text, *languages):
    return [(language, code) for language, code in _BLOCK.findall(text) if language in languages]


def spans(text):
    """The code within sentences and tables."""
    return re.findall(r"`([^`]+)`", _BLOCK.sub("", text))


def words_of(command):
    """Up to a comment, a pipe or a redirection."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(takewhile(lambda word: word.strip("();<>|&"), lexer))


class Reader:
    """Runs a section's code in the current folder, with only the addresses changed, and `added` options.

    `hearthcast` is forked from a process that has done its imports, unless it reads what the shell gives it.
    """

    def __init__(self, processes, deployment=None, added=None):
        self._processes, self._deployment, self._added = processes, deployment, added or {}
        self.server, self.services, self.names = None, [], {}

    def follow(self, section):
        """Returns what each command printed. Python's variables stay in `names`."""
        name, anchor = section.split("#")
        printed = []
        for language, code in blocks(sections(PAGES[name])[anchor], "sh", "python"):
            if language == "python":
                exec(code.replace(URL, self.server.url), self.names)
            else:
                printed += [self._type(command) for command in _COMMAND.findall(code)]
        return printed

    def stop(self):
        while self.services:
            assert self.services.pop().stop() == 0

    def _type(self, command):
        if URL in command:
            command = command.replace(URL, self.server.url)
        if BROKER in command:
            command = command.replace(f"--kafka {BROKER}", shlex.join(map(str, self._deployment.options)))
        name, *arguments = words_of(command)
        if [name, *arguments] == ["make", "kafka"]:
            return ""  # The tests' broker is started by the same code.
        if name != "hearthcast" or re.search("[<>|]", command):
            return _in_bash(name, command)
        arguments += [word for start, more in self._added.items() if command.startswith(start) for word in more]
        if arguments[0] not in ("serve", "worker"):
            return self._processes.run(*arguments).output.decode()
        self.services.append(self._processes.service(*arguments).ready())
        if arguments[0] == "serve":
            self.server = self.services[-1]
        return ""


def _in_bash(name, command):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    if name != "hearthcast":
        program(name)
    script = f"""curl() {{ command curl --fail-with-body --noproxy '*' "$@"; }}\n{command}"""
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, command + done.stdout + done.stderr
    return done.stdout
