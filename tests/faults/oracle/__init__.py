"""Once all is quiet: compares what was true with what each destination received.

Each rule is a generator that yields its name and the evidence wherever it was broken. Nothing here
uses the product's code.
"""

from itertools import islice

from tests.faults.oracle import acknowledgements, messages, outages, state, timing
from tests.faults.oracle.case import Case

_MOST_TRUTHS = 2000
_RULES = (*messages.RULES, *timing.RULES, *state.RULES, *outages.RULES, *acknowledgements.RULES)


def judge(recorder):
    for world in recorder.worlds.values():
        yield from _judge_unit(recorder, world)
    for rule in (*state.RULES_FOR_ALL_UNITS, *outages.RULES_FOR_ALL_UNITS):
        yield from rule(recorder)


def _judge_unit(recorder, world):
    """Where a run could have ended in several ways, one of them must explain everything."""
    verdicts = []
    for truth in islice(world.truths(recorder), _MOST_TRUTHS):
        case = Case(recorder, world, truth)
        if not (broken := [violation for rule in _RULES for violation in rule(case)]):
            return []
        verdicts.append(broken)
    return min(verdicts, key=len)
