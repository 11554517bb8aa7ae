"""Settings of the stack whose effects no stand-in shows."""

import tomllib

import pytest

from tests.lambdas.template import ROOT, resources, template


def test_no_batching_window_holds_alerts_back():
    source = resources()["NotifierFunction"]["Properties"]["Events"]["Queue"]["Properties"]
    assert source["MaximumBatchingWindowInSeconds"] == "0"


def test_throttles_raise_an_alarm_and_no_function_needs_reserved_concurrency():
    properties = [resource.get("Properties", {}) for resource in resources().values()]
    watched = {
        p["Dimensions"][0]["Value"] for p in properties if p.get("MetricName") == "Throttles"
    }
    assert watched == {"NotifierFunction", "ChecksFunction"}
    assert not any("ReservedConcurrentExecutions" in p for p in properties)
    assert int(template()["Parameters"]["MemorySize"]["Default"]) <= 3008


@pytest.mark.parametrize(
    ("partition", "host"),
    [
        ("aws", "console.aws.amazon.com"),
        ("aws-cn", "console.amazonaws.cn"),
        ("aws-us-gov", "console.amazonaws-us-gov.com"),
    ],
)
def test_the_reports_link_leads_to_the_partitions_console(partition, host):
    variables = resources()["NotifierFunction"]["Properties"]["Environment"]["Variables"]
    assert variables["TABLEWATCH_REPORT_URL"] == template()["Outputs"]["ReportUrl"]["Value"]
    link, values = variables["TABLEWATCH_REPORT_URL"]
    mapping, key, field = values["Host"]
    assert (link.startswith("https://${Host}/"), key) == (True, "AWS::Partition")
    assert template()["Mappings"][mapping][partition][field] == host


def test_a_local_invocation_has_an_environment_and_a_deploy_has_no_default():
    defaults = tomllib.loads((ROOT / "samconfig.toml").read_text())["default"]
    assert defaults["local_invoke"]["parameters"]["parameter_overrides"] == ["Environment=dev"]
    assert not {"deploy", "global"} & defaults.keys()
    assert "Default" not in template()["Parameters"]["Environment"]
