"""evalbot's Python worker. Loads its modules from the first line of input, and serves."""

import json
import sys
import types

if __name__ == "__main__":
    setup = json.loads(sys.stdin.buffer.readline())
    for name, source in setup.pop("modules").items():
        module = sys.modules["_evalbot." + name] = types.ModuleType("_evalbot." + name)
        module.__package__ = "_evalbot"
        exec(compile(source, "<evalbot " + name + ">", "exec"), vars(module))
    module.main(setup)
