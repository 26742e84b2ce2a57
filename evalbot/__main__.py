"""Where the command starts. It imports the rest only once that is quick and can be stopped."""

import gc
import sys


def main() -> None:
    gc.disable()
    try:
        from evalbot.cli import exit_code_of, process

        process.prepare()
        process.leave(exit_code_of(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
