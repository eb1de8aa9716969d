"""One node, walked through every state. It talks only while it is Active."""

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from stage import Stage, check
from std_msgs.msg import String

# Longer than the talker's period.
SILENCE = 1.2


def play(stage: Stage) -> None:
    print("\n== A managed node talks only while it is Active")
    heard: list[str] = []
    stage.node.create_subscription(String, "chatter", lambda text: heard.append(text.data), 10)
    talker = stage.start("talker")

    def walk(label: str, goal: str) -> None:
        request = ChangeState.Request(transition=Transition(label=label))
        check(stage.call(ChangeState, "talker/change_state", request).success, f"{label} failed")
        state = stage.call(GetState, "talker/get_state", GetState.Request()).current_state.label
        check(state == goal, f"the talker is {state} after {label}")
        print(f"{label}: /talker is {state}")

    def expect_silence() -> None:
        stage.listen(SILENCE)
        check(not heard, f"the talker said {heard} while it was not Active")
        print("  /chatter: nothing")

    walk("configure", "inactive")
    expect_silence()
    walk("activate", "active")
    stage.until("the talker has spoken twice", lambda: len(heard) >= 2)
    print(f"  /chatter: {', '.join(heard)}")
    walk("deactivate", "inactive")
    stage.listen(0.1)
    heard.clear()
    expect_silence()
    walk("cleanup", "unconfigured")
    walk("shutdown", "finalized")
    check(talker.poll() is None, "the talker exited before it was told to")
    stage.interrupt()
