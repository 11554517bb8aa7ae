"""Serverless data observability. From Python, start with `tablewatch.check`.

Importing this package loads nothing else. Each name is imported when it is first used.
"""

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest of this import
if TYPE_CHECKING:
    from tablewatch.api.checking import check
    from tablewatch.api.outcome import ChecksFailed, Outcome
    from tablewatch.model.errors import BadInput
    from tablewatch.model.findings import Status
    from tablewatch.model.results import Result

__all__ = ["BadInput", "ChecksFailed", "Outcome", "Result", "Status", "check"]

_MODULES = {
    "BadInput": "model.errors",
    "ChecksFailed": "api.outcome",
    "Outcome": "api.outcome",
    "Result": "model.results",
    "Status": "model.findings",
    "check": "api.checking",
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
