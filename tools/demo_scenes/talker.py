"""One node, walked through every state. It talks only while it is Active."""

from stage import Stage, check
from std_msgs.msg import String

# Longer than the talker's period.
SILENCE = 1.2


def play(stage: Stage) -> None:
    print("\n== A managed node talks only while it is Active")
    heard: list[str] = []
    stage.node.create_subscription(String, "chatter", lambda text: heard.append(text.data), 10)
    talker = stage.start("talker")

    def walk(goal: str) -> None:
        printed = stage.lifecycle("set", "talker", goal, "--timeout", "20")
        check(printed[-1] == f"/talker is {goal}", f"lifecycle set printed {printed}")
        print(f"$ lifecycle set talker {goal}")

    def expect_silence() -> None:
        stage.listen(SILENCE)
        check(not heard, f"the talker said {heard} while it was not Active")
        print("  /chatter: nothing")

    walk("inactive")
    expect_silence()
    walk("active")
    stage.until("the talker has spoken twice", lambda: len(heard) >= 2)
    print(f"  /chatter: {', '.join(heard)}")
    walk("inactive")
    heard.clear()
    expect_silence()
    walk("unconfigured")
    walk("finalized")
    check(talker.poll() is None, "the talker exited before it was told to")
    stage.interrupt()
