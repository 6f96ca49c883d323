"""A column that is not read may not change what a label means."""

import pytest
from samples import cases

import regrade


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("case,Label,label\nc0,fail,pass", "have one name"),
        ("case,Label,label\nc0,fail,", "have one name"),
        ("case,question_id,label\nc0,polite,pass", "names the question"),
        ("case,criterion,label\nc0,Polite,pass", "names the question"),
        ("case,Label,label,Note,note\nc0,pass,pass,a,b", None),
    ],
)
def test_a_label_file_that_reads_two_ways_is_refused(judge, grade, tmp_path, text, refusal):
    judge.answer = lambda asked: 0.8
    run, path = grade(cases(1)), tmp_path / "labels.csv"
    path.write_text(text)
    if refusal:
        with pytest.raises(regrade.RegradeError, match=refusal):
            regrade.label(run, path)
    else:
        regrade.label(run, path)
    assert regrade.open_run(run.folder).summary.exit_status == (3 if refusal else 0)
