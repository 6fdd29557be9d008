"""Assessments, and what `ec futures` does with them."""

from evercontext.services.futures.trends import trends


def test_each_commit_has_a_rule_verdict_that_follows_it(box, ec, project):
    box.commit({"a": "1"}, "feat: a")
    box.commit({"b": "1"}, "b")
    ec("status")
    assert trends(project)["overall"] == {"expand": 1, "narrow": 0, "neutral": 1}
    box.git("commit", "--amend", "-m", "feat(x): b")
    ec("status")
    assert trends(project)["overall"] == {"expand": 2, "narrow": 0, "neutral": 0}
