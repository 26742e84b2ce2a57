"""`builtin.read_file`, `builtin.write_file` and `builtin.shell`, in a replay's workspace."""

import posixpath
from dataclasses import dataclass

from evalbot.replay.broker import ToolFailed
from evalbot.sandbox.workspace import LiveWorkspace
from evalbot.values import Json
from evalbot.wording import shorten

LONGEST_READ = 100_000
LONGEST_WRITE = 10 * 2**20
# One argument of a program may take 128 KiB on Linux.
LONGEST_COMMAND, LONGEST_PATH = 100_000, 1000

# $1 is the workspace, and $2 a path without `..`. What exists of it must really be in there.
_CONFINE = """
refuse() { echo "$1" >&2; exit 1; }
file=$1/$2 && known=$file
while [ ! -e "$known" ] && [ ! -L "$known" ]; do known=$(dirname "$known"); done
[ -e "$known" ] || refuse "is behind a broken link"
case $(realpath "$known")/ in "$1"/*) ;; *) refuse "leads outside the workspace" ;; esac
"""
_READ = f"""{_CONFINE}
[ -e "$file" ] || refuse "does not exist"
[ ! -d "$file" ] || refuse "is a folder, which holds: $(ls -Ap "$file" | head -c 4000)"
[ -f "$file" ] || refuse "is not a plain file"
head -c {LONGEST_READ + 1} "$file"
"""
_WRITE = f"""{_CONFINE}
[ ! -e "$file" ] || [ -f "$file" ] || refuse "is not a plain file"
why=$({{ mkdir -p "$(dirname "$file")" && cat >"$file"; }} 2>&1) ||
  refuse "cannot be written: ${{why##*: }}"
"""


@dataclass(frozen=True)
class WorkspaceTools:
    workspace: LiveWorkspace
    # For each call.
    timeout: float

    async def __call__(self, tool: str, args: Json) -> Json:
        if tool == "builtin.shell":
            return await self._shell(_text(args, "command", LONGEST_COMMAND))
        path = _text(args, "path", LONGEST_PATH)
        if tool == "builtin.write_file":
            await self._on_file(_WRITE, path, _text(args, "content", LONGEST_WRITE))
            return {"ok": True}
        text = await self._on_file(_READ, path)
        is_cut = len(text.encode()) > LONGEST_READ
        return f"{text}\n[… only the first {LONGEST_READ:,} bytes were read]" if is_cut else text

    async def _shell(self, command: str) -> Json:
        ran = await self.workspace.shell(command, self.timeout)
        if ran.exit is None:
            said = f". Its output so far:\n{ran.output}" if ran.output else ""
            raise ToolFailed(f"the command was stopped after {self.timeout:g} s{said}")
        return {"exit_code": ran.exit, "output": ran.output}

    async def _on_file(self, script: str, path: str, stdin: str = "") -> str:
        folder, shown = self.workspace.folder, shorten(path, 200)
        full = posixpath.normpath(posixpath.join(folder, path))
        if not f"{full}/".startswith(f"{folder}/"):
            raise ToolFailed(f"`{shown}` leads outside the workspace")
        if "\n" in path:
            raise ToolFailed("a path may not hold a line break")
        args = [folder, posixpath.relpath(full, folder)]
        result = await self.workspace.script(script, args, stdin, self.timeout)
        match result.value:
            case {"exit": 0, "stdout": str(text)}:
                return text
            case {"stderr": str(why)}:
                raise ToolFailed(f"`{shown}` {why.strip()}")
        raise ToolFailed(f"`{shown}`: {result.error}")


def _text(args: Json, name: str, longest: int) -> str:
    value = args.get(name) if isinstance(args, dict) else None
    if not isinstance(value, str):
        raise ToolFailed(f"the argument `{name}` must be given, as text")
    data = value.encode(errors="replace")
    if len(data) > longest:
        raise ToolFailed(f"`{name}` is longer than {longest:,} bytes")
    if name != "content" and "\0" in value:
        raise ToolFailed(f"`{name}` may not hold a NUL")
    return data.decode()
