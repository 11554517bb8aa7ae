import pytest

from tablewatch.incidents import IncidentUpdate
from tablewatch.model.findings import Finding, Key, Severity, Status
from tests.support import NOW

STATUSES = {status[0]: status for status in Status}
LETTERS = {"NEW_FAILURE": "N", "STILL_FAILING": "f", "RESOLVED": "R", "STILL_OK": "."}


@pytest.mark.parametrize(
    ("patience", "statuses", "changes"),
    [
        (1, "PFFPP", ".NfR."),
        (1, "FSSP", "NffR"),
        (1, "ESS", "NR."),
        (1, "FESSP", "NfffR"),
        (1, "EFSP", "NffR"),
        (2, "FPFFPFPP", "...NfffR"),
        (2, "FSF", "..N"),
    ],
)
def test_state_changes(patience, statuses, changes):
    incidents, streaks, seen = [], [], ""
    for number, letter in enumerate(statuses):
        update = IncidentUpdate(incidents, streaks, unit="u", number=number, time=NOW)
        finding = Finding(
            key=Key("s.t", "unique"),
            status=STATUSES[letter],
            severity=Severity.WARNING,
            summary="",
            patience=patience,
        )
        seen += LETTERS[update.apply(finding)]
        incidents, streaks = update.open.values(), update.streaks.items()
    assert seen == changes
