"""Work starts in the real Claude Code and carries on in another real agent, each on a scripted model."""

import pytest

RULE = "Never log a customer's card number, even in part."
DONE, NEXT = "Webhooks are queued; signing is half done", "Rotate the signing key"
DECISION, WHY, REJECTED = "Sign webhooks with HMAC", "Receivers must verify us", "Mutual TLS"


@pytest.mark.slow
@pytest.mark.parametrize("successor", ["codex", "gemini"])
def test_the_rule_the_state_and_the_decision_reach_the_next_agents_model(request, box, claude, successor):
    carry_on = request.getfixturevalue(successor)
    decision = {"title": DECISION, "rationale": WHY, "rejected_alternatives": [REJECTED], "files": ["sign.py"]}
    steps = [
        {"tool": "Write", "input": {"file_path": "{repo}/sign.py", "content": "KEYED = True\n"}},
        {"tool": "mcp__evercontext__ec_note_add", "input": {"kind": "rule", "text": RULE}},
        {"tool": "mcp__evercontext__ec_decision_create", "input": decision},
        {"tool": "Bash", "input": {"command": f"ec state update --summary '{DONE}' --next '{NEXT}'"}},
    ]
    first, _ = claude("Start on the webhooks", steps)
    (rule,) = box.json("note", "list")
    assert RULE not in box.ec("brief")  # until the user accepts it
    box.ec("note", "accept", rule["id"])

    second, requests = carry_on("Carry on where we left off")

    said = (RULE, DONE, NEXT, DECISION, WHY, REJECTED)
    assert {text: requests[0].count(text) for text in said} == dict.fromkeys(said, 1)
    sessions = {each["id"]: each["session_type"] for each in box.json("session", "list")}
    assert sessions == {first: "claude", second: successor}
    box.assert_nothing_failed()
