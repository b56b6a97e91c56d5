from tests.harness.basics import require
from tests.harness.fault_run import run_faults


def test_no_fault_loses_mail_or_a_report_or_corrupts_the_model():
    require("postfix", "postfix", root=True)
    outcome = run_faults(messages=1000, fault_seconds=0.3)
    assert (outcome.lost, outcome.changed_or_bounced, outcome.unexplained_duplicates) == (0, 0, 0)
    assert (outcome.proven > 100, outcome.blamed_for_dns) == (True, 0)
    assert (outcome.reports_acknowledged > 20, outcome.reports_lost, outcome.model_equals_rebuild) == (True, 0, True)
    files_before, files_after = outcome.open_files_before_and_after
    assert files_after < files_before + 20
