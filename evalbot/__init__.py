"""Replays the evals that a pull request touches, and says what it broke.

report = evalbot.run("support/refund")
report = evalbot.check(base="main")
report.gate, report.evals[0].outcome, report.evals[0].verdict
"""

__version__ = "0.1.0"

__all__ = ["EvalResult", "EvalbotError", "Report", "UsageError", "acheck", "arun", "check", "run"]

# Type checkers take this for `typing`'s, which would be an import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from evalbot.api import acheck, arun, check, run
    from evalbot.errors import EvalbotError, UsageError
    from evalbot.results import EvalResult, Report
else:
    _HOMES = {
        **dict.fromkeys(["acheck", "arun", "check", "run"], "api"),
        **dict.fromkeys(["EvalbotError", "UsageError"], "errors"),
        **dict.fromkeys(["EvalResult", "Report"], "results"),
    }

    def __getattr__(name):
        """Imports each name when it is first used, so that `import evalbot` is instant."""
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'evalbot' has no attribute {name!r}")
        return getattr(import_module(f"evalbot.{_HOMES[name]}"), name)

    def __dir__():
        return [*globals(), *__all__]
