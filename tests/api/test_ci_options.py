"""`--fail-on` and `--junit`."""

from xml.etree import ElementTree

import pytest

WARNING = "range: {column: amount, min: 0}"
CRITICAL = "unique: {column: region, severity: critical}"
BROKEN = "unique: absent"


def check(laptop, checks, *options):
    suite = f"tables: {{silver.orders: {{checks: [{', '.join(checks)}]}}}}"
    return laptop.check(suite, "--no-state", *options)


@pytest.mark.parametrize(
    ("checks", "status"), [([WARNING], 0), ([WARNING, CRITICAL], 1), ([WARNING, BROKEN], 3)]
)
def test_fail_on_critical(laptop, lake, checks, status):
    ran = check(laptop, checks, "--fail-on", "critical")
    assert (ran.status, ran.results[0]["status"]) == (status, "FAILED")


def test_junit_has_a_case_for_each_check(laptop, lake):
    check(laptop, ["unique: id", WARNING, BROKEN, "schema"], "--junit", "out/junit.xml")
    root = ElementTree.parse("out/junit.xml").getroot()
    counts = {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    assert [root.attrib, root[0].attrib] == [{"name": n} | counts for n in ("tablewatch", "suite")]
    assert [(c.get("classname"), c.get("name"), c[0].tag) for c in root[0]] == [
        ("silver.orders", "unique id", "system-out"),
        ("silver.orders", "range amount", "failure"),
        ("silver.orders", "unique absent", "error"),
        ("silver.orders", "schema", "skipped"),
    ]
    failure = root.find(".//failure")
    assert failure.get("message").startswith("1 of 10 rows with amount below 0")
    assert len(laptop.sql(failure.text.splitlines()[1])) == 1


def test_junit_agrees_with_fail_on(laptop, lake):
    check(laptop, [WARNING, CRITICAL], "--junit", "junit.xml", "--fail-on", "critical")
    root = ElementTree.parse("junit.xml").getroot()
    assert [failure.get("type") for failure in root.iter("failure")] == ["CRITICAL"]
    assert root.findtext(".//system-out").startswith("WARNING: 1 of 10 rows")


def test_junit_keeps_text_as_text_and_holds_no_rows(laptop, lake):
    odd = r'range: {column: amount, min: 0, by: region, samples: region, name: "<a>&\e\0]]>"}'
    check(laptop, [odd, "expression: region::INT > 0"], "--junit", "junit.xml")
    names = [case.get("name") for case in ElementTree.parse("junit.xml").iter("testcase")]
    assert names[:2] == ["range <a>&  ]]>", "range <a>&  ]]> (2)"]
    text = (laptop.folder / "junit.xml").read_text()
    assert ("Atlantis" in text, "EU" in text) == (False, False)


def test_a_junit_file_that_cannot_be_written_is_an_error(laptop, lake):
    ran = check(laptop, ["unique: id"], "--junit", "suite.yml/junit.xml")
    assert (ran.status, len(ran.results), "cannot write" in ran.stderr) == (3, 1, True)
