"""Ways to break the product on purpose, with a module for each subject."""

from importlib import import_module
from pkgutil import iter_modules

import pytest

_REGISTERED = []


def breaks(rule, during=None):
    """The oracle must report `rule`. Only schedules of the scenario `during` are tried."""

    def register(sabotage):
        _REGISTERED.append(pytest.param(sabotage, rule, during, id=sabotage.__name__))
        return sabotage

    return register


def all_sabotages():
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return _REGISTERED
