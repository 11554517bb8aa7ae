"""An outcome as JUnit XML. CI servers publish it, so it holds no values from rows."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tablewatch.api.outcome import Outcome
from tablewatch.model.findings import Status
from tablewatch.model.results import Result
from tablewatch.model.words import one_line

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(outcome: Outcome) -> str:
    """Each suite is a `testsuite`, each table a `classname`, and each check a `testcase`."""
    cases, seen = defaultdict[str, list[Element]](list), Counter[tuple[str, ...]]()
    for result in outcome.results:
        name = f"{result.check_type} {result.name}".strip()
        seen[key := (result.bundle_name, result.table_name, name)] += 1
        # A check's segments share its name, and servers merge cases that have the same one.
        name += f" ({seen[key]})" * (seen[key] > 1)
        cases[result.bundle_name].append(_case(outcome, result, name))
    for number, trouble in enumerate(outcome.troubles, 1):
        case = Element("testcase", classname="tablewatch", name=f"trouble {number}")
        SubElement(case, "error", message=one_line(trouble))
        cases["tablewatch"].append(case)
    root = Element("testsuites", name="tablewatch")
    for name, of_suite in cases.items():
        SubElement(root, "testsuite", name=one_line(name)).extend(of_suite)
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(outcome: Outcome, result: Result, name: str) -> Element:
    case = Element("testcase", classname=one_line(result.table_name), name=one_line(name))
    summary = one_line(result.summary)
    text = "\n".join(map(one_line, [summary, *(result.failing_rows_sql or "").splitlines()]))
    if result.status is Status.SKIPPED:
        SubElement(case, "skipped", message=summary)
    elif result.status is Status.ERROR or outcome.counts_as_failure(result):
        tag = "error" if result.status is Status.ERROR else "failure"
        SubElement(case, tag, message=summary, type=result.severity).text = text
    else:
        is_tolerated = result.status is Status.FAILED
        SubElement(case, "system-out").text = f"{result.severity}: " * is_tolerated + text
    return case
