import pytest

from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"deadline": "06:00"}, "deadline: unknown key; put 'deadline' on a trigger"),
        ({"depends_on": "a"}, "depends_on: unknown key; put 'after' on a trigger"),
        ({"command": "a"}, "command: unknown key; did you mean 'shell'?"),
        ({"steps": [{"name": "s", "after": "a"}]}, "steps[0].after: unknown key; did you mean 'needs'?"),
        ({"steps": [{"name": "s", "alerts": "a"}]}, "steps[0].alerts: unknown key; put 'alerts' on the job"),
        ({"triggers": [{"name": "t", "sla": "4h"}]}, "triggers[0].sla: unknown key; did you mean 'deadline'?"),
        ({"triggers": [{"name": "t", "needs": "a"}]}, "triggers[0].needs: unknown key; did you mean 'after'?"),
        ({"retry": 1}, "retry: unknown key; did you mean 'retries'?"),
    ],
)
def test_a_misplaced_or_foreign_key_is_answered_with_the_right_one(keys, message):
    with pytest.raises(InvalidInput) as refusal:
        JobSpec.parse({"name": "job", **keys})
    assert str(refusal.value) == message
